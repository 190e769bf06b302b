#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "linalg/decompositions.hpp"
#include "linalg/product.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail {
namespace {

Matrix<double> noise(Index rows, Index cols) {
  Random random{static_cast<std::uint64_t>(rows + cols)};
  Matrix<double> matrix(rows, cols);
  for (double& value : matrix.values) value = random.normal();
  return matrix;
}

Matrix<double> gram(Index size, Index rank, Job& job) {
  Matrix<double> result(size, size);
  multiply_by_transpose<double>(noise(size, rank).view(), result.view(), job);
  return result;
}

TEST_CASE("a positive-definite solve recovers its solution") {
  const Execution execution;
  Job job(execution);
  for (const Index size : {1, 24, 25, 49, 203}) {
    Matrix<double> a = gram(size, 2 * size, job);
    const Matrix<double> solution = noise(size, 3);
    Matrix<double> b(size, 3);
    multiply<double>(a.view(), solution.view(), b.view(), job);
    REQUIRE(solve_positive_definite(a.view(), b.view(), job));
    CHECK(std::equal(b.values.begin(), b.values.end(), solution.values.begin(),
                     [](double x, double y) { return std::abs(x - y) < 1e-10; }));
  }
  Matrix<double> singular = gram(100, 60, job);
  CHECK_FALSE(factor_cholesky(singular.view(), job));
}

TEST_CASE("leading eigenvectors satisfy their equation") {
  const Execution execution;
  Job job(execution);
  for (const Index size : {1, 2, 5, 131}) {
    const Matrix<double> a = gram(size, size / 2, job);
    const auto pairs = symmetric_eigenpairs<double>(a.view(), (size + 3) / 4, job);
    Matrix<double> images(pairs.vectors.rows, size);
    multiply<double>(pairs.vectors.view(), a.view(), images.view(), job);
    double error = 0;
    for (Index i = 0; i < images.rows; ++i) {
      for (Index j = 0; j < size; ++j) {
        error = std::max(error, std::abs(images(i, j) - pairs.values[i] * pairs.vectors(i, j)));
      }
    }
    CHECK(error < 1e-11);
    CHECK(std::is_sorted(pairs.values.rbegin(), pairs.values.rend()));
  }
}

}  // namespace
}  // namespace fewatoms::detail
