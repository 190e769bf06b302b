#include "runtime/machine.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <limits>

#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#else
#include <sys/resource.h>
#include <unistd.h>
#endif

#include "runtime/check.hpp"

namespace fewatoms::detail {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// A missing file, "max" and -1 all mean that there is no limit.
double read_limit(std::istream&& file) {
  double value = 0;
  return file >> value && value > 0 ? value : kUnlimited;
}

double cgroup_processors() {
  double quota = 0;
  double period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) return quota / period;
  if (!(std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period)) return kUnlimited;
  return read_limit(std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")) / period;
}

double physical_memory() {
#ifdef _WIN32
  MEMORYSTATUSEX status{sizeof(MEMORYSTATUSEX)};
  return GlobalMemoryStatusEx(&status) ? static_cast<double>(status.ullTotalPhys) : kUnlimited;
#else
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
#endif
}

double address_space() {
#ifndef _WIN32
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0) return static_cast<double>(limit.rlim_cur);
#endif
  return kUnlimited;
}

}  // namespace

int processor_quota() {
  static const int quota = static_cast<int>(std::min<double>(std::ceil(cgroup_processors()), INT_MAX));
  return quota;
}

double memory_limit() {
  static const double fixed =
      std::min({physical_memory(), read_limit(std::ifstream("/sys/fs/cgroup/memory.max")),
                read_limit(std::ifstream("/sys/fs/cgroup/memory/memory.limit_in_bytes"))});
  return std::min(fixed, address_space());
}

void require_memory(double bytes, const char* what) {
  constexpr double kAlwaysFits = 1 << 24;  // Spares small calls a system call.
  if (bytes <= kAlwaysFits || bytes <= memory_limit()) return;
  throw std::length_error(join(std::setprecision(3), what, " would need ", bytes / 1e9,
                               " GB, but this process can use ", memory_limit() / 1e9, " GB of memory"));
}

}  // namespace fewatoms::detail
