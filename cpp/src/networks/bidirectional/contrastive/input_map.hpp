// From a sample to the unit vector that the first layer sees, and back.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "fewatoms/views.hpp"
#include "networks/bidirectional/contrastive/nuisance.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
T saturated(double value) {
  constexpr double kLargest = std::numeric_limits<T>::max();
  return static_cast<T>(std::clamp(value, -kLargest, kLargest));
}

template <class T>
T positive(double value) {
  return std::max(saturated<T>(value), std::numeric_limits<T>::min());
}

/// Each feature is centred and multiplied by its gain, the nuisance is shrunk, and each feature is multiplied
/// by its relevance. A constant height is appended before the whole is scaled to unit length, so that the
/// direction also tells the size, and no sample is zero.
template <class T>
struct InputMap {
  explicit InputMap(Index n_features)
      : centre(n_features), gains(n_features, 1), nuisance{{0, n_features}, {}}, relevance(n_features, 1) {}

  /// The samples are in random order, and `arrivals` number them as they came, with 0 for unknown.
  static InputMap fitted_to(MatrixView<const T> all, const std::int32_t* labels, const std::int64_t* arrivals,
                            Job& job);

  /// In place; the last column is spare. Gives each row's length before scaling.
  void to_unit(MatrixView<T> rows, double* lengths) const;
  void from_unit(const T* unit, T* sample) const;

  /// Rewrites unit vectors of the `old` map as this map's for the same samples.
  void adopt_units(const InputMap& old, MatrixView<T> units) const;
  /// Rewrites linear functions of the `old` map's vectors as functions of this map's.
  void adopt_planes(const InputMap& old, MatrixView<T> planes) const;

  std::vector<double> centre;  ///< Finer than the samples, which may vary little on a large pedestal.
  std::vector<T> gains;
  Nuisance<T> nuisance;
  std::vector<T> relevance;
  T height = 1;
};

}  // namespace fewatoms::detail::bidirectional
