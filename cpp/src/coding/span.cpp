#include "coding/span.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "coding/method.hpp"
#include "input/samples.hpp"
#include "linalg/decompositions.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail {
namespace {

template <class T>
double sum_of_squares(const T* values, Index size) {
  return std::accumulate(values, values + size, 0.0, [](double sum, double v) { return sum + v * v; });
}

}  // namespace

// A row costs two products of n_atoms² here, and otherwise some twenty passes over its features.
bool span_pays(Index n_atoms, Index n_features) {
  return n_features >= std::max<Index>(256, 4 * n_atoms) && n_atoms * n_atoms <= 64 * n_features;
}

// A default that depends on the number of features has to be spelled out.
Coder coder_for_span(const Coder& coder, Index n_atoms, Index n_features) {
  const auto method = method_of(coder);
  const Index limit = method->max_nonzero(n_atoms, n_features);
  if (limit == method->max_nonzero(n_atoms, n_atoms + 1)) return coder;
  State state = coder_state(coder);
  state.put_scalar<std::int64_t>("n_nonzero", limit);
  return coder_from_state(state);
}

// Transposes the atoms, and returns their inner products. Those are summed in double, because coordinates
// keep only half their digits.
template <class T>
Matrix<double> Span<T>::measure(MatrixView<const T> atoms, Job& job) {
  constexpr Index kParts = 8;
  constexpr Index kBlockFeatures = 256;
  const Index n_atoms = atoms.rows;
  const auto values = static_cast<double>(n_atoms) * static_cast<double>(atoms.cols);
  require_memory(values * sizeof(T) + (kParts + 4) * static_cast<double>(n_atoms * n_atoms) * sizeof(double),
                 "preparing D for sparse rows");
  features_ = {storage_.reserve(atoms.cols * n_atoms), atoms.cols, n_atoms};
  Samples columns(atoms);
  std::swap(columns.rows, columns.cols);
  std::swap(columns.row_bytes, columns.col_bytes);
  const Index part = round_up(ceil_div(atoms.cols, kParts), kBlockFeatures);
  std::vector<Matrix<double>> sums(ceil_div(atoms.cols, part));
  job.parallel_blocks(atoms.cols, part, 2 * values * static_cast<double>(n_atoms),
                      [&](Index start, Index size, int) {
                        Matrix<double>& sum = sums[start / part] = {n_atoms, n_atoms};
                        Matrix<double> wide(kBlockFeatures, n_atoms);
                        for (Index first = start; first < start + size; first += kBlockFeatures) {
                          const MatrixView<T> block =
                              features_.middle_rows(first, std::min(kBlockFeatures, start + size - first));
                          const MatrixView<double> widened = wide.view().middle_rows(0, block.rows);
                          convert_rows(columns.middle_rows(first, block.rows), block);
                          convert_rows(block, widened);
                          multiply_by_transpose<double>(transposed(widened), sum.view(), job, Update::kAdd);
                        }
                      });
  std::vector<double>& total = sums[0].values;
  for (std::size_t i = 1; i < sums.size(); ++i) {
    std::transform(total.begin(), total.end(), sums[i].values.begin(), total.begin(), std::plus<>());
  }
  return std::move(sums[0]);
}

// With the inner products VΛVᵀ, the atoms lie at VΛ^½, and a row with correlations c at cVΛ^-½.
template <class T>
void Span<T>::set(MatrixView<const T> atoms, Job& job) {
  constexpr double kRounding = 64 * std::numeric_limits<double>::epsilon();  // Of the largest eigenvalue.
  constexpr double kWellPlaced = 1e-8;
  const Index n_atoms = atoms.rows;
  Matrix<double> gram = measure(atoms, job);
  for (Index j = 0; j < n_atoms; ++j) {
    if (gram(j, j) == 0) gram(j, j) = 1;  // A zero atom gets an axis that no row has a part in.
  }
  const auto axes = symmetric_eigenpairs<double>(gram.view(), n_atoms, job);
  resolves_atoms_ = std::is_same_v<T, float> || axes.values.back() > kWellPlaced * axes.values[0];
  atoms_ = {n_atoms, n_atoms + 1};
  Matrix<double> filter(n_atoms, n_atoms);
  for (Index axis = 0; axis < n_atoms && axes.values[axis] > kRounding * axes.values[0]; ++axis) {
    const double extent = std::sqrt(axes.values[axis]);
    for (Index j = 0; j < n_atoms; ++j) {
      atoms_(j, axis) = axes.vectors(axis, j) * extent;
      filter(j, axis) = axes.vectors(axis, j) / extent;
    }
  }
  filter_.pack(filter.view());
}

template <class T>
void Span<T>::project(const SparseRow<T>* rows, MatrixView<double> coordinates,
                      Buffer<double>& scratch) const {
  const Index n_atoms = features_.cols;
  scratch.assign_zeros(coordinates.rows * n_atoms);
  const MatrixView<double> correlations(scratch.data(), coordinates.rows, n_atoms);
  for (Index i = 0; i < coordinates.rows; ++i) {
    const SparseRow<T>& row = rows[i];
    double* __restrict sums = correlations.row(i);
    for (Index k = 0; k < row.size(); ++k) {
      const double value = row.values[k];
      const T* feature = features_.row(row.columns[k]);
      const T* later = features_.row(row.columns[std::min(k + 4, row.size() - 1)]);
      for (Index j = 0; j < n_atoms; j += padded<T>(1)) __builtin_prefetch(later + j);
      for (Index j = 0; j < n_atoms; ++j) sums[j] += value * feature[j];
    }
  }
  multiply<double>(correlations, filter_, coordinates.middle_cols(0, n_atoms));
  for (Index i = 0; i < coordinates.rows; ++i) {
    const double outside =
        sum_of_squares(rows[i].values.data(), rows[i].size()) - sum_of_squares(coordinates.row(i), n_atoms);
    coordinates(i, n_atoms) = std::sqrt(std::max(outside, 0.0));
  }
}

template <class T>
bool Span<T>::resolves(const SparseRow<T>& row, const double* coordinates) const {
  constexpr double kLeastSine = 0.01;
  const double length = std::sqrt(sum_of_squares(row.values.data(), row.size()));
  return row.size() == 0 ||
         (length > 1e-15 && length < 1e15 && coordinates[width() - 1] > kLeastSine * length);
}

template class Span<float>;
template class Span<double>;

}  // namespace fewatoms::detail
