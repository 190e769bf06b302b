// Cholesky factors and triangular solves by halving, which leaves nearly all the work to the matrix product.
// Eigen does the small blocks at the bottom.
#include <Eigen/Cholesky>
#include <cmath>
#include <limits>

#include "linalg/decompositions.hpp"
#include "linalg/product.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kLeafRows = 24;

// Copies of this size need no allocation, and their alignment, and so their rounding, is always the same.
template <class T>
using Leaf = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor, kLeafRows, kLeafRows>;

template <class T>
Leaf<T> leaf_of(Operand<T> matrix) {
  return Leaf<T>::NullaryExpr(matrix.rows, matrix.cols, [&](Index i, Index j) { return matrix(i, j); });
}

template <class T>
auto as_eigen(MatrixView<T> view) {
  using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return Eigen::Map<Rows, Eigen::Unaligned, Eigen::OuterStride<>>(view.data, view.rows, view.cols,
                                                                  Eigen::OuterStride<>(view.stride));
}

Index upper_half(Index rows) { return round_up(rows / 2, kLeafRows); }

// b ← triangle⁻¹ b, for a lower or an upper triangle.
template <class T>
void solve_triangle(Operand<T> triangle, bool lower, MatrixView<T> b, Job& job) {
  const Index n = b.rows;
  if (n > kLeafRows) {
    const Index half = upper_half(n);
    const Index n_early = lower ? half : n - half;
    const Index early = lower ? 0 : half;
    const Index n_late = n - n_early;
    const Index late = lower ? half : 0;
    solve_triangle(triangle.block(early, n_early, early, n_early), lower, b.middle_rows(early, n_early), job);
    multiply<T>(triangle.block(late, n_late, early, n_early), b.middle_rows(early, n_early),
                b.middle_rows(late, n_late), job, Update::kSubtract);
    solve_triangle(triangle.block(late, n_late, late, n_late), lower, b.middle_rows(late, n_late), job);
    return;
  }
  constexpr Index kTaskCols = 256;
  const Leaf<T> leaf = leaf_of(triangle);
  job.parallel_blocks(b.cols, kTaskCols, static_cast<double>(4 * n * n * b.cols),
                      [&](Index first, Index count, int) {
                        auto columns = as_eigen(b.middle_cols(first, count));
                        if (lower) {
                          leaf.template triangularView<Eigen::Lower>().solveInPlace(columns);
                        } else {
                          leaf.template triangularView<Eigen::Upper>().solveInPlace(columns);
                        }
                      });
}

// A pivot at or below its entry of `floors` is rounding error.
template <class T>
bool factor_block(MatrixView<T> a, const T* floors, Job& job) {
  const Index n = a.rows;
  if (n > kLeafRows) {
    const Index half = upper_half(n);
    const MatrixView<T> corner = a.middle_rows(0, half).middle_cols(0, half);
    const MatrixView<T> side = a.middle_rows(0, half).middle_cols(half, n - half);
    const MatrixView<T> rest = a.middle_rows(half, n - half).middle_cols(half, n - half);
    if (!factor_block(corner, floors, job)) return false;
    solve_triangle(transposed(corner), true, side, job);
    multiply_by_transpose(transposed(side), rest, job, Update::kSubtract);
    return factor_block(rest, floors + half, job);
  }
  const Eigen::LLT<Leaf<T>, Eigen::Upper> factor(leaf_of<T>(a));
  as_eigen(a) = factor.matrixLLT();
  bool definite = factor.info() == Eigen::Success;
  for (Index i = 0; i < n; ++i) definite = definite && a(i, i) * a(i, i) > floors[i];
  return definite;
}

}  // namespace

template <class T>
bool factor_cholesky(MatrixView<T> a, Job& job) {
  std::vector<T> floors(a.rows);
  for (Index i = 0; i < a.rows; ++i) floors[i] = 4 * std::numeric_limits<T>::epsilon() * std::abs(a(i, i));
  return factor_block(a, floors.data(), job);
}

template <class T>
void solve_cholesky(MatrixView<const T> factor, MatrixView<T> b, Job& job) {
  solve_triangle(transposed(factor), true, b, job);
  solve_triangle<T>(factor, false, b, job);
}

template bool factor_cholesky(MatrixView<float>, Job&);
template bool factor_cholesky(MatrixView<double>, Job&);
template void solve_cholesky(MatrixView<const float>, MatrixView<float>, Job&);
template void solve_cholesky(MatrixView<const double>, MatrixView<double>, Job&);

}  // namespace fewatoms::detail
