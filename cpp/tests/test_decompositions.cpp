#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "linalg/decompositions.hpp"
#include "linalg/ridge.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail {
namespace {

Matrix<double> noise(Index rows, Index cols) {
  Random random{static_cast<std::uint64_t>(rows + cols)};
  Matrix<double> matrix(rows, cols);
  for (double& value : matrix.values) value = random.normal();
  return matrix;
}

// How far Zᵀ(y − Zw) is from penalty · w, as a share of Zᵀy.
double ridge_error(const RidgeProblem& problem, const Matrix<double>& weights, double penalty, Job& job) {
  Matrix<double> z(problem.features.rows, problem.features.cols);
  for (Index i = 0; i < z.rows; ++i) {
    for (Index j = 0; j < z.cols; ++j) z(i, j) = (problem.features(i, j) - problem.mean[j]) * problem.gain[j];
  }
  const auto wanted = product<double>(transposed(z.view()), problem.targets.view(), job).values;
  const auto fitted = product<double>(z.view(), weights.view(), job);
  const auto got = product<double>(transposed(z.view()), fitted.view(), job).values;
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    error = std::hypot(error, wanted[i] - got[i] - penalty * weights.values[i]);
    size = std::hypot(size, wanted[i]);
  }
  return error / size;
}

TEST_CASE("ridge weights satisfy the normal equations, with repeated rows and any penalty") {
  const Execution execution;
  Job job(execution);
  for (const auto& [rows, cols] : {std::pair<Index, Index>{8, 40}, {60, 200}, {200, 7}, {10'000, 50}}) {
    const Matrix<double> half = noise(rows / 2, cols);
    Matrix<float> features(rows, cols);
    RidgeProblem problem{features.view(),
                         std::vector<double>(cols),
                         std::vector<double>(cols, 0.5),
                         noise(rows, 2),
                         {100, 1, 1e-30}};
    for (Index c = 0; c < 2; ++c) {
      for (Index i = 0; i < rows; i += 2) problem.targets(i + 1, c) = -problem.targets(i, c);
    }
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) {
        features(i, j) = static_cast<float>(3 + half((i + 1) % rows / 2, j));
        problem.mean[j] += features(i, j) / static_cast<double>(rows);
      }
    }
    const auto path = RidgePath::make(problem, job);
    for (std::size_t index = 0; index < problem.penalties.size(); ++index) {
      const double error = ridge_error(problem, path->solve(index, 1e-10), problem.penalties[index], job);
      CHECK(error < (rows < 10'000 ? 1e-12 : 1e-4));  // The iterative solver works in single precision.
    }
  }
}

TEST_CASE("leading eigenvectors satisfy their equation") {
  const Execution execution;
  Job job(execution);
  for (const Index size : {1, 2, 5, 49, 131}) {
    const Matrix<double> a = gram_of<double>(noise(size, size / 2).view(), job);
    const auto pairs = symmetric_eigenpairs<double>(a.view(), (size + 3) / 4, job);
    const Matrix<double> images = product<double>(pairs.vectors.view(), a.view(), job);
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
