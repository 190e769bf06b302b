// Cholesky factors and triangular solves by halving, which leaves nearly all the work to the matrix product.
#include <cmath>
#include <limits>

#include "kernels/decompositions.hpp"
#include "kernels/product.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kLeafRows = 24;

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
  job.parallel_blocks(b.cols, kTaskCols, static_cast<double>(4 * n * n * b.cols),
                      [&](Index first, Index count, int) {
                        for (Index step = 0; step < n; ++step) {
                          const Index i = lower ? step : n - 1 - step;
                          T* row = b.row(i) + first;
                          for (Index k = lower ? 0 : i + 1; k < (lower ? i : n); ++k) {
                            const T factor = triangle(i, k);
                            const T* solved = b.row(k) + first;
                            for (Index j = 0; j < count; ++j) row[j] -= factor * solved[j];
                          }
                          const T pivot = triangle(i, i);
                          for (Index j = 0; j < count; ++j) row[j] /= pivot;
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
  for (Index i = 0; i < n; ++i) {
    if (!(a(i, i) > floors[i])) return false;
    const T pivot = std::sqrt(a(i, i));
    for (Index j = i; j < n; ++j) a(i, j) /= pivot;
    for (Index k = i + 1; k < n; ++k) {
      for (Index j = k; j < n; ++j) a(k, j) -= a(i, k) * a(i, j);
    }
  }
  return true;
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
