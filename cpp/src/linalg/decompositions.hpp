// Dense symmetric problems, and the products that pose them. They can be cancelled, and give the same bits at
// any thread count.
#pragma once

#include <vector>

#include "linalg/product.hpp"

namespace fewatoms::detail {

template <class T>
Matrix<T> product(Operand<T> a, Operand<T> b, Job& job) {
  Matrix<T> result(a.rows, b.cols);
  multiply(a, b, result.view(), job);
  return result;
}

/// a · aᵀ
template <class T>
Matrix<T> gram_of(Operand<T> a, Job& job) {
  Matrix<T> result(a.rows, a.rows);
  multiply_by_transpose(a, result.view(), job);
  return result;
}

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

}  // namespace fewatoms::detail
