#include "runtime/forks.hpp"

#ifndef _WIN32
#include <pthread.h>
#endif
#ifdef __linux__
#include <link.h>

#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#endif

namespace fewatoms::detail {
namespace {

#ifdef __linux__
// The kernel marks a process from its fork until it starts another program.
bool is_forked_child() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  constexpr int kFieldsBeforeFlags = 6;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  std::istringstream fields(line.substr(line.rfind(')') + 1));  // The program's name may hold anything.
  for (int i = 0; i < kFieldsBeforeFlags; ++i) fields >> line;
  unsigned flags = 0;
  return fields >> flags && (flags & kForkedWithoutExec) != 0;
}

// Libraries are listed in the order of loading, and one that is loaded for us comes after us.
bool libgomp_came_first() {
  constexpr int kUs = 1;
  constexpr int kLibgomp = 2;
  const auto identify = [](dl_phdr_info* library, std::size_t, void*) {
    const auto ours = reinterpret_cast<ElfW(Addr)>(&is_forked_child) - library->dlpi_addr;
    for (int i = 0; i < library->dlpi_phnum; ++i) {
      if (ours - library->dlpi_phdr[i].p_vaddr < library->dlpi_phdr[i].p_memsz) return kUs;
    }
    return std::string_view(library->dlpi_name).find("libgomp") != std::string_view::npos ? kLibgomp : 0;
  };
  return dl_iterate_phdr(identify, nullptr) == kLibgomp;
}

bool forked_before_loading() noexcept {
  try {
    return libgomp_came_first() && is_forked_child();
  } catch (...) {
    return true;
  }
}
#else
bool forked_before_loading() noexcept { return false; }
#endif

bool forked = forked_before_loading();
#ifndef _WIN32
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });
#endif

}  // namespace

bool may_have_lost_threads() { return forked; }

}  // namespace fewatoms::detail
