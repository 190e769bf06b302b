// From a sample to the unit vector that the first layer sees, and back.
#pragma once

#include <vector>

#include "fewatoms/views.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::bidirectional {

/// Each feature is centred and multiplied by its gain. A constant height is appended before the whole is
/// scaled to unit length, so that the direction also tells the size, and no sample is zero.
template <class T>
struct InputMap {
  explicit InputMap(Index n_features) : centre(n_features), gains(n_features, 1) {}

  /// A gain is the feature's relevance over its scale.
  static InputMap fitted_to(MatrixView<const T> all, const std::int32_t* all_labels, Job& job);

  /// In place; the last column is spare. Gives each row's length before scaling.
  void to_unit(MatrixView<T> rows, double* lengths) const;
  void from_unit(const T* unit, T* sample) const;

  /// Rewrites unit vectors of the `old` map as this map's for the same samples.
  void adopt_units(const InputMap& old, MatrixView<T> units) const;
  /// Rewrites linear functions of the `old` map's vectors as functions of this map's.
  void adopt_planes(const InputMap& old, MatrixView<T> planes) const;

  std::vector<double> centre;  ///< Finer than the samples, which may vary little on a large pedestal.
  std::vector<T> gains;
  T height = 1;
};

}  // namespace fewatoms::detail::bidirectional
