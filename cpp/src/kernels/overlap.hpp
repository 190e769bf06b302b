// The vector loops of denoising, on patches whose channels lie one after another.
#pragma once

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

template <class Level>
struct OverlapKernels {
  /// Writes the patch less each channel's mean to `centered`, which may be the patch. Returns its squared
  /// length.
  static float center(const float* patch, Index channels, Index plane_size, float* centered, float* means);
  /// target += weight · taper · (detail + mean), where `taper` and `detail` are contiguous.
  static void add(const float* detail, float mean, float weight, const float* taper,
                  MatrixView<float> target);
};

}  // namespace fewatoms::detail
