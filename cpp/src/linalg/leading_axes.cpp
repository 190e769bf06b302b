#include "linalg/leading_axes.hpp"

#include <algorithm>
#include <cmath>

namespace fewatoms::detail {
namespace {

// The principal axes of the few rows of a · b, from their Gram matrix.
template <class T>
Axes<T> axes_of_product(Operand<T> a, Operand<T> b, Index most, Job& job) {
  constexpr double kRounding = sizeof(T) == 4 ? 1e-6 : 1e-12;
  if (a.rows == 0) return {};
  const Matrix<T> rows = product(a, b, job);
  Eigenpairs<T> pairs = gram_eigenpairs<T>(rows.view(), std::min(most, rows.rows), job);

  Index rank = 0;
  for (; rank < pairs.vectors.rows && pairs.values[rank] > kRounding * pairs.values[0]; ++rank) {
    const auto gain = static_cast<T>(1 / std::sqrt(pairs.values[rank]));
    for (Index j = 0; j < rows.rows; ++j) pairs.vectors(rank, j) *= gain;
  }
  if (rank == 0) return {};
  return {product<T>(pairs.vectors.view().middle_rows(0, rank), rows.view(), job),
          {pairs.values.begin(), pairs.values.begin() + rank}};
}

}  // namespace

template <class T>
Eigenpairs<T> gram_eigenpairs(Operand<T> rows, Index count, Job& job) {
  const Matrix<T> products = gram_of(rows, job);
  Matrix<double> gram(rows.rows, rows.rows);
  std::copy(products.values.begin(), products.values.end(), gram.values.begin());
  return symmetric_eigenpairs<T>(gram.view(), count, job);
}

template <class T>
Axes<T> leading_axes(MatrixView<const T> rows, Index count, Random random, Job& job) {
  constexpr Index kSpare = 32;
  constexpr int kRounds = 2;
  const Index width = std::min({count + kSpare, rows.rows, rows.cols});
  Matrix<T> mixing(width, rows.rows);
  if (width == rows.rows) {  // So few rows are solved exactly.
    for (Index i = 0; i < width; ++i) mixing(i, i) = 1;
    return axes_of_product<T>(mixing.view(), rows, count, job);
  }
  for (T& value : mixing.values) value = static_cast<T>(random.uniform() - 0.5);
  for (int round = 0; round < kRounds; ++round) {
    const Axes<T> axes = axes_of_product<T>(mixing.view(), rows, width, job);
    mixing = axes_of_product<T>(axes.directions.view(), transposed(rows), width, job).directions;
  }
  return axes_of_product<T>(mixing.view(), rows, count, job);
}

template Eigenpairs<float> gram_eigenpairs(Operand<float>, Index, Job&);
template Axes<float> leading_axes(MatrixView<const float>, Index, Random, Job&);
template Axes<double> leading_axes(MatrixView<const double>, Index, Random, Job&);

}  // namespace fewatoms::detail
