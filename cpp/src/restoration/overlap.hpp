// The vector loops of denoising, on patches whose channels lie one after another.
#pragma once

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

constexpr Index kSearchWidth = 24;

template <class Level>
struct OverlapKernels {
  /// Writes the patch less each channel's mean to `centered`, which may be the patch. Returns its squared
  /// length.
  static float center(const float* patch, Index channels, Index plane_size, float* centered, float* means);
  /// target += weight · taper · (detail + mean), where `taper` and `detail` are contiguous.
  static void add(const float* detail, float mean, float weight, const float* taper,
                  MatrixView<float> target);
  /// Copies a window of a plane to contiguous memory.
  static void gather(MatrixView<const float> window, float* patch);
  /// The squared distances from `patch` to the kSearchWidth patches whose corners follow `start` in its line.
  /// Both lie in the same plane.
  static void compare(MatrixView<const float> patch, const float* start, float* distances);
  /// Scales each noisy value by the Wiener gain that its guide suggests. Returns the sum of the squared
  /// gains.
  static float shrink(const float* guide, float variance, float* noisy, Index size);
};

}  // namespace fewatoms::detail
