// The leading principal axes of wide rows, without their covariance.
#pragma once

#include <vector>

#include "linalg/decompositions.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::local {

struct Axes {
  Matrix<float> directions;     ///< Orthonormal rows.
  std::vector<double> squares;  ///< The sum of the data's squares along each, descending.
};

/// The leading eigenpairs of rows · rowsᵀ.
Eigenpairs<float> gram_eigenpairs(Operand<float> rows, Index count, Job& job);

/// At most `count` axes of the centered `rows`, by subspace iteration. Those of rounding error are left out.
Axes leading_axes(MatrixView<const float> rows, Index count, Random random, Job& job);

}  // namespace fewatoms::detail::local
