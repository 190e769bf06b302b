#include "networks/local/leading_axes.hpp"

#include <algorithm>
#include <cmath>

namespace fewatoms::detail::local {
namespace {

// The principal axes of the few rows of a · b, from their Gram matrix.
Axes axes_of_product(Operand<float> a, Operand<float> b, Index most, Job& job) {
  constexpr double kRounding = 1e-6;
  if (a.rows == 0) return {};
  const Matrix<float> rows = product(a, b, job);
  Eigenpairs<float> pairs = gram_eigenpairs(rows.view(), std::min(most, rows.rows), job);

  Index rank = 0;
  for (; rank < pairs.vectors.rows && pairs.values[rank] > kRounding * pairs.values[0]; ++rank) {
    const auto gain = static_cast<float>(1 / std::sqrt(pairs.values[rank]));
    for (Index j = 0; j < rows.rows; ++j) pairs.vectors(rank, j) *= gain;
  }
  if (rank == 0) return {};
  return {product<float>(pairs.vectors.view().middle_rows(0, rank), rows.view(), job),
          {pairs.values.begin(), pairs.values.begin() + rank}};
}

}  // namespace

Eigenpairs<float> gram_eigenpairs(Operand<float> rows, Index count, Job& job) {
  const Matrix<float> products = gram_of(rows, job);
  Matrix<double> gram(rows.rows, rows.rows);
  std::copy(products.values.begin(), products.values.end(), gram.values.begin());
  return symmetric_eigenpairs<float>(gram.view(), count, job);
}

Axes leading_axes(MatrixView<const float> rows, Index count, Random random, Job& job) {
  constexpr Index kSpare = 32;
  constexpr int kRounds = 2;
  const Index width = std::min({count + kSpare, rows.rows, rows.cols});
  Matrix<float> mixing(width, rows.rows);
  if (width == rows.rows) {  // So few rows are solved exactly.
    for (Index i = 0; i < width; ++i) mixing(i, i) = 1;
    return axes_of_product(mixing.view(), rows, count, job);
  }
  for (float& value : mixing.values) value = static_cast<float>(random.uniform() - 0.5);
  for (int round = 0; round < kRounds; ++round) {
    const Axes axes = axes_of_product(mixing.view(), rows, width, job);
    mixing = axes_of_product(axes.directions.view(), transposed(rows), width, job).directions;
  }
  return axes_of_product(mixing.view(), rows, count, job);
}

}  // namespace fewatoms::detail::local
