// Shifting rows by a vector, as whitening does before and after its products.
#pragma once

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

template <class Level, class T>
struct CenteringKernels {
  /// Each row becomes (row + sign · shift) · scale.
  static void shift(MatrixView<T> rows, T sign, const T* shift, T scale);
  /// Adds the rows, whose width is whole vectors, to `sums`. Returns their largest magnitude.
  static T add_up(MatrixView<const T> rows, T* sums);
};

}  // namespace fewatoms::detail
