// The passes that whitening makes over rows, before and after its products.
#pragma once

#include "fewatoms/views.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

template <class Level, class T>
struct CenteringKernels {
  /// target = rows + sign · shift. The two may be the same.
  static void shift(MatrixView<const T> rows, T sign, const T* shift, MatrixView<T> target);
  /// Writes (rows − origin) · scale as the panels of a PackedMatrix, adds it to `sums`, and returns its
  /// largest magnitude. `origin` and `sums` are padded with zeros to whole panels.
  static T pack(MatrixView<const T> rows, const T* origin, T scale, T* panels, T* sums);
};

template <class T>
struct CenteringKernels<Avx512, T> : CenteringKernels<Avx2, T> {};

}  // namespace fewatoms::detail
