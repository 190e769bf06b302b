// Directions along which the samples of a class vary together, such as the baseline of a spectrum. They would
// decide every distance, so their variance is capped, as far as that helps samples that had no part in
// finding them.
#pragma once

#include <vector>

#include "fewatoms/views.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
struct Nuisance {
  static constexpr Index kMostAxes = 64;
  static constexpr double kLeastFactor = 1e-5;

  /// For distinct samples in random order, whose features have like scales. Without evidence it has no axes.
  static Nuisance of(MatrixView<const double> samples, const std::int32_t* labels, Job& job);

  /// Multiplies the part of `values` along each axis by its factor...
  void shrink(T* values) const;
  /// ...or divides it.
  void restore(T* values) const;

  Matrix<T> axes;  ///< Orthonormal rows.
  std::vector<T> factors;
};

}  // namespace fewatoms::detail::bidirectional
