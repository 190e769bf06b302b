// The features are scaled alike and whitened there, where rounding treats them all the same. Plane rotations,
// which keep them white, then turn the result onto the principal axes (one-sided Jacobi).
#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "linalg/decompositions.hpp"
#include "linalg/eigen_views.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail {
namespace {

// Makes the loadings orthogonal, and turns the filters with them.
void orthogonalize(GradedAxes& axes, double tolerance, Job& job) {
  constexpr int kMostSweeps = 100;
  const Index rank = axes.loadings.rows;
  // The usual eigenvectors settle the long rows at little cost.
  const Matrix<double> start =
      symmetric_eigenpairs<double>(gram_of<double>(axes.loadings.view(), job).view(), rank, job).vectors;
  axes.loadings = product<double>(start.view(), axes.loadings.view(), job);
  axes.filters = product<double>(start.view(), axes.filters.view(), job);
  auto loadings = as_eigen(axes.loadings.view());
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    const Matrix<double> gram = gram_of<double>(axes.loadings.view(), job);
    bool is_orthogonal = true;
    for (Index i = 0; i < rank; ++i) {
      for (Index j = i + 1; j < rank; ++j) {
        if (std::abs(gram(i, j)) <= tolerance * std::sqrt(gram(i, i)) * std::sqrt(gram(j, j))) continue;
        is_orthogonal = false;
        const double shared = loadings.row(i).dot(loadings.row(j));
        if (shared == 0) continue;
        // Eigen's makeJacobi squares the ratio of the rows' lengths, which can overflow here.
        const double gap = (loadings.row(j).squaredNorm() - loadings.row(i).squaredNorm()) / 2;
        const double tangent = shared / (gap + std::copysign(std::hypot(gap, shared), gap));
        const double cosine = 1 / std::hypot(1.0, tangent);
        const Eigen::JacobiRotation<double> turn(cosine, -cosine * tangent);
        loadings.applyOnTheLeft(i, j, turn);
        as_eigen(axes.filters.view()).applyOnTheLeft(i, j, turn);
      }
      job.checkpoint();
    }
    if (is_orthogonal) return;
  }
  throw std::runtime_error("the principal axes did not converge");
}

// Longest first, and with the sign that makes each loading's largest entry positive.
GradedAxes in_order(const GradedAxes& axes) {
  const Index rank = axes.loadings.rows;
  const Index n = axes.loadings.cols;
  std::vector<std::pair<double, Index>> order(rank);
  for (Index k = 0; k < rank; ++k) order[k] = {-as_eigen(axes.loadings.view()).row(k).squaredNorm(), k};
  std::sort(order.begin(), order.end());
  GradedAxes sorted{{}, {rank, n}, {rank, n}};
  for (Index k = 0; k < rank; ++k) {
    const Index source = order[k].second;
    const double sign = extreme(axes.loadings.row(source), n) < 0 ? -1 : 1;
    sorted.variances.push_back(-order[k].first);
    as_eigen(sorted.loadings.view()).row(k) = sign * as_eigen(axes.loadings.view()).row(source);
    as_eigen(sorted.filters.view()).row(k) = sign * as_eigen(axes.filters.view()).row(source);
  }
  return sorted;
}

}  // namespace

GradedAxes graded_axes(Matrix<double> covariance, const std::vector<double>& noise, double tolerance,
                       Job& job) {
  const Index n = covariance.rows;
  require_memory(10 * std::pow(static_cast<double>(n), 2) * sizeof(double),
                 "whitening X's features of unlike units");
  std::vector<double> per_noise(n);
  for (Index j = 0; j < n; ++j) per_noise[j] = covariance(j, j) > 0 ? 1 / noise[j] : 0;
  for (Index i = 0; i < n; ++i) {
    for (Index j = i; j < n; ++j) covariance(i, j) = covariance(i, j) * per_noise[i] * per_noise[j];
  }
  const Eigenpairs<double> pairs = symmetric_eigenpairs<double>(covariance.view(), n, job);
  covariance = {};
  const Index rank = std::count_if(pairs.values.begin(), pairs.values.end(), [](double v) { return v > 1; });
  GradedAxes axes{{}, {rank, n}, {rank, n}};
  if (rank == 0) return axes;
  for (Index k = 0; k < rank; ++k) {
    const double deviation = std::sqrt(pairs.values[k]);
    for (Index j = 0; j < n; ++j) {
      axes.loadings(k, j) = per_noise[j] > 0 ? pairs.vectors(k, j) * deviation * noise[j] : 0;
      axes.filters(k, j) = pairs.vectors(k, j) / deviation * per_noise[j];
    }
  }
  orthogonalize(axes, tolerance, job);
  return in_order(axes);
}

}  // namespace fewatoms::detail
