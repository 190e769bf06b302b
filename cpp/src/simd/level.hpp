// The SIMD levels, of which one is chosen at run time. cmake/library.cmake has their compiler flags.
#pragma once

#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

namespace fewatoms::detail {

/// What every processor of the architecture has. Other levels state how they differ.
struct Baseline {
  static constexpr const char* kName = "baseline";
  /// Whether a kernel has this level without naming it.
  static constexpr bool kCommon = true;
};

struct Avx2 : Baseline {
  static constexpr const char* kName = "avx2";
};

/// With VNNI, so from Cascade Lake and Zen 4 on.
struct Avx512 : Baseline {
  static constexpr const char* kName = "avx512";
};

struct Neon : Baseline {
  static constexpr const char* kName = "neon";
  static constexpr bool kCommon = false;  // It is part of the architecture, so the baseline uses it.
};

/// Arm's sums of four products of bytes.
struct DotProd : Baseline {
  static constexpr const char* kName = "dotprod";
  static constexpr bool kCommon = false;
};

// `Levels` ascend: a processor that supports one supports all before it.
#ifdef __x86_64__
using Levels = std::tuple<Baseline, Avx2, Avx512>;
#elif defined(__aarch64__)
using Levels = std::tuple<Baseline, Neon, DotProd>;
#else
using Levels = std::tuple<Baseline>;
#endif

/// The names of the levels that this processor can run.
std::vector<std::string> available_levels();

/// The place in `Levels` of the best available level, or of the one that FEWATOMS_SIMD names.
std::size_t active_level();

/// Calls `kernel` with the last of the first `Count` levels in `List` that it has, up to place `limit`.
template <class List, std::size_t Count, class... Has, class Kernel>
decltype(auto) dispatch_among([[maybe_unused]] std::size_t limit, Kernel&& kernel) {
  using Level = std::tuple_element_t<Count - 1, List>;
  if constexpr (Count == 1) {
    return kernel(Level{});
  } else {
    if constexpr (sizeof...(Has) == 0 ? Level::kCommon : (std::is_same_v<Level, Has> || ...)) {
      if (limit >= Count - 1) return kernel(Level{});
    }
    return dispatch_among<List, Count - 1, Has...>(limit, kernel);
  }
}

/// Calls `kernel` with the active level's tag. Kernels are templates on that tag, which the files named
/// *.simd.cpp instantiate once per level. A kernel that lacks some level names those that it has, as in
/// dispatch<Baseline, Avx2>(...), and gets the nearest below. Every kernel has the baseline.
template <class... Has, class Kernel>
decltype(auto) dispatch(Kernel&& kernel) {
  return dispatch_among<Levels, std::tuple_size_v<Levels>, Has...>(active_level(), kernel);
}

}  // namespace fewatoms::detail
