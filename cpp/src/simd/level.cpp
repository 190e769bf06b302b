#include "simd/level.hpp"

#include <algorithm>
#include <cstdlib>

#include "runtime/check.hpp"

namespace fewatoms::detail {

std::vector<std::string> available_levels() {
#ifdef __aarch64__
  return {"baseline", "neon"};  // NEON is part of the architecture, so both names run the same code.
#else
  std::vector<std::string> levels{"baseline"};
#ifdef __x86_64__
  // Every processor with AVX2 and FMA also has F16C.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) levels.emplace_back("avx2");
#endif
  return levels;
#endif
}

const std::string& active_level() {
  static const std::string level = [] {
    const std::vector<std::string> levels = available_levels();
    const char* forced = std::getenv("FEWATOMS_SIMD");
    if (forced == nullptr || *forced == '\0') return levels.back();
    std::string choices;
    for (const std::string& name : levels) choices += (choices.empty() ? "" : ", ") + name;
    require(std::find(levels.begin(), levels.end(), forced) != levels.end(), "FEWATOMS_SIMD is '", forced,
            "', but this processor and build offer: ", choices);
    return std::string(forced);
  }();
  return level;
}

bool avx2_is_active() {
  static const bool active = active_level() == "avx2";
  return active;
}

}  // namespace fewatoms::detail
