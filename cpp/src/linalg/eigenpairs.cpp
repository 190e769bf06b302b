// Eigen takes small matrices. On large ones it is several times too slow, and cannot be cancelled.
//
// Those go through Householder reduction to tridiagonal form, then implicit QL. The rotations are recorded,
// not accumulated: replaying them backwards on unit vectors costs only as much as the eigenvectors that are
// wanted.
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "linalg/decompositions.hpp"
#include "linalg/eigen_views.hpp"
#include "linalg/tridiagonal.hpp"
#include "runtime/buffer.hpp"
#include "runtime/machine.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr const char* kNoConvergence = "the eigenvalues did not converge";

struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> beside;  // Entry i joins rows i and i + 1.
};

template <class T>
struct Sweep {
  Index first_row;
  std::vector<Rotation<T>> rotations;
};

// Turns x into the u for which I − uᵀu maps x onto the first axis, and returns where on the axis it lands.
double make_reflector(double* x, Index size) {
  const double length = std::sqrt(std::inner_product(x, x + size, x, 0.0));
  if (length < kEpsilon * kEpsilon) {
    std::fill_n(x, size, 0.0);
    return 0;
  }
  const double image = -std::copysign(length, x[0]);
  const double scale = 1 / std::sqrt(length * (length + std::abs(x[0])));
  x[0] -= image;
  for (Index j = 0; j < size; ++j) x[j] *= scale;
  return image;
}

// Leaves reflector k in row k of `a`, right of the diagonal.
Tridiagonal reduce(MatrixView<double> a, Index n, Job& job) {
  constexpr Index kTaskRows = 128;
  Tridiagonal result{std::vector<double>(n), std::vector<double>(n)};
  std::vector<double> v(a.cols);
  std::vector<double> w(a.cols);
  std::vector<double> u(a.cols);
  Matrix<double> partial(ceil_div(a.rows, kTaskRows), a.cols);
  for (Index k = 0; k < n; ++k) {
    double* row = a.row(k);
    for (Index j = k; j < n; ++j) row[j] -= v[k] * w[j] + w[k] * v[j];
    v[k] = w[k] = 0;
    result.diagonal[k] = row[k];
    result.beside[k] = make_reflector(row + k + 1, n - k - 1);
    std::fill(u.begin(), u.end(), 0.0);
    std::copy(row + k + 1, row + n, u.begin() + k + 1);

    const Index top = (k + 1) / kRowGroup * kRowGroup;
    const auto rest = static_cast<double>(n - k);
    job.parallel_blocks(a.rows - top, kTaskRows, 4 * rest * rest, [&](Index first, Index count, int) {
      const ReductionPass pass{v.data(), w.data(), u.data(), partial.row(first / kTaskRows)};
      std::fill(pass.p + top, pass.p + a.cols, 0.0);
      dispatch([&](auto level) {
        ReductionKernels<decltype(level)>::reduce_rows(a, top + first, top + first + count, pass);
      });
    });
    std::fill(w.begin(), w.end(), 0.0);
    for (Index task = 0; task < ceil_div(a.rows - top, kTaskRows); ++task) {
      for (Index j = k + 1; j < n; ++j) w[j] += partial(task, j);
    }
    const double half = std::inner_product(w.begin() + k, w.end(), u.begin() + k, 0.0) / 2;
    for (Index j = k + 1; j < n; ++j) w[j] -= half * u[j];
    v.swap(u);
  }
  return result;
}

// One QL step with Wilkinson's shift, on rows [first, last].
template <class T>
Sweep<T> chase_bulge(Tridiagonal& matrix, Index first, Index last) {
  std::vector<double>& d = matrix.diagonal;
  std::vector<double>& e = matrix.beside;
  Sweep<T> sweep{first, std::vector<Rotation<T>>(last - first, {1, 0})};
  const double gap = (d[first + 1] - d[first]) / (2 * e[first]);
  double pivot = d[last] - d[first] + e[first] / (gap + std::copysign(std::hypot(gap, 1.0), gap));
  Rotation<double> turn{1, 1};
  double moved = 0;
  for (Index i = last - 1; i >= first; --i) {
    const double bulge = turn.sine * e[i];
    const double coupling = turn.cosine * e[i];
    double length = std::sqrt(bulge * bulge + pivot * pivot);
    if (length < 1e-140) length = std::hypot(bulge, pivot);  // The squares underflow.
    e[i + 1] = i + 1 == last ? 0 : length;
    if (length == 0) {
      d[i + 1] -= moved;
      return sweep;
    }
    turn = {pivot / length, bulge / length};
    sweep.rotations[i - first] = {static_cast<T>(turn.cosine), static_cast<T>(turn.sine)};
    const double lower = d[i + 1] - moved;
    const double mixed = (d[i] - lower) * turn.sine + 2 * turn.cosine * coupling;
    moved = turn.sine * mixed;
    d[i + 1] = lower + moved;
    pivot = turn.cosine * mixed - coupling;
  }
  d[first] -= moved;
  e[first] = pivot;
  return sweep;
}

template <class T>
std::vector<Sweep<T>> diagonalize(Tridiagonal& matrix, Job& job) {
  constexpr Index kSweepsPerRow = 60;  // Two are usual.
  const auto n = static_cast<Index>(matrix.diagonal.size());
  double norm = 0;
  for (Index i = 0; i < n; ++i)
    norm = std::max(norm, std::abs(matrix.diagonal[i]) + std::abs(matrix.beside[i]));
  std::vector<Sweep<T>> sweeps;
  for (Index first = 0; first < n;) {
    Index last = first;
    while (last + 1 < n && std::abs(matrix.beside[last]) > kEpsilon * norm) ++last;
    if (last == first) {
      ++first;
      continue;
    }
    if (static_cast<Index>(sweeps.size()) > kSweepsPerRow * n) throw std::runtime_error(kNoConvergence);
    sweeps.push_back(chase_bulge<T>(matrix, first, last));
    job.checkpoint();
  }
  return sweeps;
}

template <class T>
void back_transform(const std::vector<Sweep<T>>& sweeps, MatrixView<double> reflectors, Index n, T* strip,
                    Job& job) {
  dispatch([&](auto level) {
    using Kernels = StripKernels<decltype(level), T>;
    for (auto sweep = sweeps.rbegin(); sweep != sweeps.rend(); ++sweep) {
      Kernels::rotate(sweep->rotations.data(), static_cast<Index>(sweep->rotations.size()),
                      strip + sweep->first_row * kStripWidth<T>);
    }
    job.checkpoint();
    for (Index k = n - 2; k >= 0; --k) {
      Kernels::reflect(reflectors.row(k) + k + 1, n - k - 1, strip + (k + 1) * kStripWidth<T>);
    }
  });
}

template <class T>
Eigenpairs<T> small_eigenpairs(MatrixView<const double> matrix, Index n_vectors) {
  // Eigen reads the lower triangle, and its eigenvalues ascend.
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(Eigen::MatrixXd(-as_eigen(matrix).transpose()));
  if (solver.info() != Eigen::Success) throw std::runtime_error(kNoConvergence);
  Eigenpairs<T> result{{}, Matrix<T>(n_vectors, matrix.rows)};
  for (const double value : solver.eigenvalues()) result.values.push_back(-value);
  as_eigen(result.vectors.view()) = solver.eigenvectors().leftCols(n_vectors).transpose().template cast<T>();
  return result;
}

template <class T>
Eigenpairs<T> large_eigenpairs(MatrixView<const double> matrix, Index n_vectors, Job& job) {
  const Index n = matrix.rows;
  const double square = static_cast<double>(n) * static_cast<double>(n);
  require_memory(5 * square * sizeof(double), "the eigenvectors' working memory");

  double largest = 0;
  for (Index i = 0; i < n; ++i) largest = std::max(largest, std::abs(extreme(&matrix(i, i), n - i)));
  const double scale = largest > 0 ? largest : 1;
  const Index side = round_up(n, kRowGroup);
  const Index stride = odd_stride<double>(side);
  Buffer<double> storage(side * stride);
  const MatrixView<double> a(storage.data(), side, side, stride);
  for (Index i = 0; i < n; ++i) {
    for (Index j = i / kRowGroup * kRowGroup; j < n; ++j)
      a(i, j) = matrix(std::min(i, j), std::max(i, j)) / scale;
  }

  Tridiagonal reduced = reduce(a, n, job);
  const std::vector<Sweep<T>> sweeps = diagonalize<T>(reduced, job);
  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), Index{0});
  std::sort(order.begin(), order.end(), [&](Index i, Index j) {
    return std::pair(-reduced.diagonal[i], i) < std::pair(-reduced.diagonal[j], j);
  });

  Eigenpairs<T> result{{}, Matrix<T>(n_vectors, n)};
  for (const Index i : order) result.values.push_back(reduced.diagonal[i] * scale);
  const double flops = 9 * square * static_cast<double>(n_vectors);
  job.parallel_blocks(n_vectors, kStripWidth<T>, flops, [&](Index first, Index count, int) {
    Buffer<T> strip(n * kStripWidth<T>);
    for (Index c = 0; c < count; ++c) strip[order[first + c] * kStripWidth<T> + c] = 1;
    back_transform(sweeps, a, n, strip.data(), job);
    as_eigen(result.vectors.view().middle_rows(first, count)) =
        as_eigen<T>({strip.data(), n, count, kStripWidth<T>}).transpose();
  });
  return result;
}

}  // namespace

template <class T>
Eigenpairs<T> symmetric_eigenpairs(MatrixView<const double> matrix, Index n_vectors, Job& job) {
  constexpr Index kMostSmallRows =
      48;  // Up to here, Eigen slows a fit of the Whitener by less than 1.3 times.
  if (matrix.rows == 0) return {};
  Eigenpairs<T> pairs = matrix.rows <= kMostSmallRows ? small_eigenpairs<T>(matrix, n_vectors)
                                                      : large_eigenpairs<T>(matrix, n_vectors, job);
  for (Index k = 0; k < n_vectors; ++k) {
    if (extreme(pairs.vectors.row(k), matrix.rows) < 0) as_eigen(pairs.vectors.view()).row(k) *= -1;
  }
  return pairs;
}

template Eigenpairs<float> symmetric_eigenpairs(MatrixView<const double>, Index, Job&);
template Eigenpairs<double> symmetric_eigenpairs(MatrixView<const double>, Index, Job&);

}  // namespace fewatoms::detail
