// Dense symmetric problems. Like the matrix product, they can be cancelled and give the same bits at any
// thread count.
#pragma once

#include <vector>

#include "fewatoms/views.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

template <class T>
struct Eigenpairs {
  std::vector<double> values;  ///< All of them, descending.
  Matrix<T> vectors;           ///< The leading ones, as unit rows whose largest entry is positive.
};

/// Reads the upper triangle of a finite symmetric matrix of n rows. It costs 4n³/3 flops in double, and about
/// 9n² in T per vector.
template <class T>
Eigenpairs<T> symmetric_eigenpairs(MatrixView<const double> matrix, Index n_vectors, Job& job);

/// The principal axes along which some data varies, one per row.
struct GradedAxes {
  std::vector<double> variances;  ///< Descending.
  Matrix<double> loadings;        ///< Each axis, times the deviation along it.
  Matrix<double> filters;  ///< Centred data times these is white, and that times the loadings is the data.
};

/// For the upper triangle of a covariance whose features may differ in scale by any factor. Directions that
/// vary less than independent `noise` of these deviations would are left out. Cosines between axes are within
/// `tolerance` of 0. It costs several times as much as symmetric_eigenpairs.
GradedAxes graded_axes(Matrix<double> covariance, const std::vector<double>& noise, double tolerance,
                       Job& job);

/// Overwrites the upper triangle of the symmetric `a` with U, where a = UᵀU, and spoils the lower one.
/// Returns false if `a` is not positive definite to working precision.
template <class T>
[[nodiscard]] bool factor_cholesky(MatrixView<T> a, Job& job);

/// Overwrites b, which has one column per right-hand side, with (UᵀU)⁻¹ b.
template <class T>
void solve_cholesky(MatrixView<const T> factor, MatrixView<T> b, Job& job);

/// Both steps: b becomes a⁻¹ b, and `a` its factor.
template <class T>
[[nodiscard]] bool solve_positive_definite(MatrixView<T> a, MatrixView<T> b, Job& job) {
  if (!factor_cholesky(a, job)) return false;
  solve_cholesky<T>(a, b, job);
  return true;
}

}  // namespace fewatoms::detail
