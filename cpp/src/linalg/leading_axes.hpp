// The leading principal axes of wide rows, without their covariance.
#pragma once

#include <vector>

#include "linalg/decompositions.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail {

template <class T>
struct Axes {
  Matrix<T> directions;         ///< Orthonormal rows.
  std::vector<double> squares;  ///< The sum of the data's squares along each, descending.
};

/// The leading eigenpairs of rows · rowsᵀ.
template <class T>
Eigenpairs<T> gram_eigenpairs(Operand<T> rows, Index count, Job& job);

/// At most `count` axes of the centered `rows`, by subspace iteration. Those of rounding error are left out.
template <class T>
Axes<T> leading_axes(MatrixView<const T> rows, Index count, Random random, Job& job);

}  // namespace fewatoms::detail
