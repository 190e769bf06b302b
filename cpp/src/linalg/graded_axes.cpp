// The features are scaled alike and whitened there, where rounding treats them all the same. Plane rotations,
// which keep them white, then turn the result onto the principal axes (one-sided Jacobi).
#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "linalg/decompositions.hpp"
#include "linalg/product.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail {
namespace {

double dot(const Matrix<double>& rows, Index i, Index j) {
  return std::inner_product(rows.row(i), rows.row(i) + rows.cols, rows.row(j), 0.0);
}

Matrix<double> gram_of(const Matrix<double>& rows, Job& job) {
  Matrix<double> gram(rows.rows, rows.rows);
  multiply_by_transpose<double>(rows.view(), gram.view(), job);
  return gram;
}

void rotate(Matrix<double>& rows, Index i, Index j, double cosine, double sine) {
  double* a = rows.row(i);
  double* b = rows.row(j);
  for (Index k = 0; k < rows.cols; ++k) {
    const double turned = cosine * a[k] - sine * b[k];
    b[k] = sine * a[k] + cosine * b[k];
    a[k] = turned;
  }
}

// Makes the loadings orthogonal, and turns the filters with them.
void orthogonalize(GradedAxes& axes, double tolerance, Job& job) {
  constexpr int kMostSweeps = 100;
  const Index rank = axes.loadings.rows;
  // The usual eigenvectors settle the long rows at little cost.
  const Matrix<double> start =
      symmetric_eigenpairs<double>(gram_of(axes.loadings, job).view(), rank, job).vectors;
  for (Matrix<double>* rows : {&axes.loadings, &axes.filters}) {
    Matrix<double> turned(rank, rows->cols);
    multiply<double>(start.view(), rows->view(), turned.view(), job);
    *rows = std::move(turned);
  }
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    const Matrix<double> gram = gram_of(axes.loadings, job);
    bool is_orthogonal = true;
    for (Index i = 0; i < rank; ++i) {
      for (Index j = i + 1; j < rank; ++j) {
        if (std::abs(gram(i, j)) <= tolerance * std::sqrt(gram(i, i)) * std::sqrt(gram(j, j))) continue;
        is_orthogonal = false;
        const double shared = dot(axes.loadings, i, j);
        if (shared == 0) continue;
        const double gap = (dot(axes.loadings, j, j) - dot(axes.loadings, i, i)) / 2;
        const double tangent = shared / (gap + std::copysign(std::hypot(gap, shared), gap));
        const double cosine = 1 / std::hypot(1.0, tangent);
        rotate(axes.loadings, i, j, cosine, cosine * tangent);
        rotate(axes.filters, i, j, cosine, cosine * tangent);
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
  for (Index k = 0; k < rank; ++k) order[k] = {-dot(axes.loadings, k, k), k};
  std::sort(order.begin(), order.end());
  GradedAxes sorted{{}, {rank, n}, {rank, n}};
  for (Index k = 0; k < rank; ++k) {
    const Index source = order[k].second;
    const auto [least, most] = std::minmax_element(axes.loadings.row(source), axes.loadings.row(source) + n);
    const double sign = -*least > *most ? -1 : 1;
    sorted.variances.push_back(-order[k].first);
    for (Index j = 0; j < n; ++j) {
      sorted.loadings(k, j) = sign * axes.loadings(source, j);
      sorted.filters(k, j) = sign * axes.filters(source, j);
    }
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
