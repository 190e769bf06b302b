#include "simd/level.hpp"

#include <algorithm>
#include <cstdlib>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "runtime/check.hpp"

namespace fewatoms::detail {
namespace {

bool is_supported(Baseline /*level*/) { return true; }

#ifdef __x86_64__
// The builtin denies a feature whose registers the operating system does not save.
bool is_supported(Avx2 /*level*/) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");  // All of those have F16C.
}

bool is_supported(Avx512 /*level*/) {
#ifdef FEWATOMS_EMULATE_AVX512
  return true;
#else
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vnni");
#endif
}
#elif defined(__aarch64__)
bool is_supported(Neon /*level*/) { return true; }

bool is_supported(DotProd /*level*/) {
#ifdef __ARM_FEATURE_DOTPROD
  return true;  // The whole build assumes it, as on Apple's processors.
#elif defined(HWCAP_ASIMDDP)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}
#endif

}  // namespace

std::vector<std::string> available_levels() {
  std::vector<std::string> names;
  const auto offer = [&](auto level) {
    if (is_supported(level)) names.emplace_back(decltype(level)::kName);
    return is_supported(level);
  };
  std::apply([&](auto... level) { return (offer(level) && ...); }, Levels{});
  return names;
}

std::size_t active_level() {
  static const std::size_t place = []() -> std::size_t {
    const std::vector<std::string> names = available_levels();
    const char* forced = std::getenv("FEWATOMS_SIMD");
    if (forced == nullptr || *forced == '\0') return names.size() - 1;
    std::string choices;
    for (const std::string& name : names) choices += (choices.empty() ? "" : ", ") + name;
    const auto found = std::find(names.begin(), names.end(), forced);
    require(found != names.end(), "FEWATOMS_SIMD is '", forced,
            "', but this processor and build offer: ", choices);
    return found - names.begin();
  }();
  return place;
}

}  // namespace fewatoms::detail
