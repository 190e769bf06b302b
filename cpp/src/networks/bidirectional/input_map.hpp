// From a sample to the unit vector that the first layer sees, and back.
#pragma once

#include <vector>

#include "fewatoms/views.hpp"

namespace fewatoms::detail::bidirectional {

/// The paper's rule only scales a sample to unit length. The contrastive rule first centres it and appends a
/// constant height, so that the direction also tells its size, and no sample is zero.
template <class T>
struct InputMap {
  std::vector<T> centre;  ///< Empty for the paper's rule.
  T height = 1;

  /// The centring map that suits `samples`.
  static InputMap fitted_to(MatrixView<const T> samples);

  /// In place; with a centre, the last column is spare. Gives each row's length before scaling.
  void to_unit(MatrixView<T> rows, double* lengths) const;
  void from_unit(const T* unit, Index width, T* sample) const;
};

}  // namespace fewatoms::detail::bidirectional
