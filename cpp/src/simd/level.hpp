// The SIMD level, chosen once at run time.
#pragma once

#include <string>
#include <vector>

namespace fewatoms::detail {

struct Baseline {};  ///< SSE2 on x86-64, NEON on aarch64.
struct Avx2 {};      ///< AVX2, FMA and F16C.

/// The levels that this processor can run, best last.
std::vector<std::string> available_levels();

/// The best available level, or the one that FEWATOMS_SIMD names.
const std::string& active_level();

bool avx2_is_active();

/// Calls `kernel` with the active level's tag. Kernels are templates on that tag, which the files named
/// *.simd.cpp instantiate once per level.
template <class Kernel>
decltype(auto) dispatch(Kernel&& kernel) {
#ifdef __x86_64__
  if (avx2_is_active()) return kernel(Avx2{});
#endif
  return kernel(Baseline{});
}

}  // namespace fewatoms::detail
