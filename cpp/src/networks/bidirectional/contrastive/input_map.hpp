// From a sample to the unit vector that the first layer sees, and back.
#pragma once

#include <vector>

#include "fewatoms/views.hpp"

namespace fewatoms::detail::bidirectional {

/// A sample is centred and gets a constant height before it is scaled to unit length, so that the direction
/// also tells its size, and no sample is zero.
template <class T>
struct InputMap {
  std::vector<T> centre;
  T height = 1;

  /// The centring map that suits `samples`.
  static InputMap fitted_to(MatrixView<const T> samples);

  /// In place; the last column is spare. Gives each row's length before scaling.
  void to_unit(MatrixView<T> rows, double* lengths) const;
  void from_unit(const T* unit, T* sample) const;
};

}  // namespace fewatoms::detail::bidirectional
