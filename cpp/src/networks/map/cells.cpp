#include "networks/map/cells.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "input/samples.hpp"
#include "networks/map/sheet.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail::map {

template <class T>
std::vector<T> center_of(const Matrix<T>& rows) {
  constexpr Index kFew = 5;
  std::vector<T> center(rows.cols);
  for (Index j = 0; j < rows.cols; ++j) {
    std::array<T, kFew> values{};
    for (Index i = 0; i < kFew; ++i) values[i] = rows((7 * i + 3) * rows.rows / (7 * kFew), j);
    const auto [a, b, c, d, e] = values;
    // Two of the first four are out of the question. Sorting would mispredict its branches.
    const T low = std::max(std::min(a, b), std::min(c, d));
    const T high = std::min(std::max(a, b), std::max(c, d));
    center[j] = std::max(std::min(low, high), std::min(std::max(low, high), e));
  }
  return center;
}

template <class T>
void prepare(MatrixView<T> rows, Metric metric, double* lengths) {
  if (metric == Metric::kCosine) {
    normalize_rows(rows, lengths);
    return;
  }
  constexpr T kLargest = sizeof(T) == 4 ? 1e30 : 1e270;
  for (Index i = 0; i < rows.rows; ++i) {
    const auto is_too_large = [=](T value) { return std::abs(value) > kLargest; };
    require(std::count_if(rows.row(i), rows.row(i) + rows.cols, is_too_large) == 0, "X has values beyond ",
            kLargest, ", which the Euclidean metric cannot take in float", 8 * sizeof(T), ": scale it down");
    lengths[i] = 1;
  }
}

template <class T>
Cells<T>::Cells(Grid grid, Matrix<T> weights, Metric metric, Job& job)
    : grid_(grid), weights_(std::move(weights)), center_(center_of(weights_)) {
  const Index width = weights_.cols;
  AlignedRows<T> lifted(weights_.rows, width + 2, job);
  std::vector<double> lengths(weights_.rows);
  for_row_blocks(weights_.rows, width, job, [&](Index first, Index count) {
    for (Index cell = first; cell < first + count; ++cell) {
      std::transform(weights_.row(cell), weights_.row(cell) + width, center_.begin(), lifted.row(cell),
                     std::minus<>());
    }
    normalize_rows(lifted.view().middle_rows(first, count).middle_cols(0, width), &lengths[first]);
  });
  const auto longest = static_cast<T>(*std::max_element(lengths.begin(), lengths.end()));
  if (longest > 0) reach_ = longest;

  constexpr T kWellSpread = 0.25;
  const bool as_they_are = metric == Metric::kCosine && longest > kWellSpread;
  if (as_they_are) {
    lifted_ = CellWeights<T>(AlignedRows<T>(weights_.view()), weights_.rows);
    return;
  }
  const double shrink = 1 / std::sqrt(1.25);  // For the cell at the reach, whose f is 0.
  for_row_blocks(weights_.rows, width, job, [&](Index first, Index count) {
    for (Index cell = first; cell < first + count; ++cell) {
      T* row = lifted.row(cell);
      const double share = lengths[cell] / reach_;
      const double bias = -share * share / 2;
      const auto factor = static_cast<T>(shrink * share);
      for (Index j = 0; j < width; ++j) row[j] *= factor;
      row[width] = static_cast<T>(shrink * bias);
      row[width + 1] = static_cast<T>(shrink * std::sqrt(std::max(0.0, 1.25 - share * share - bias * bias)));
    }
  });
  lifted_ = CellWeights<T>(std::move(lifted), weights_.rows);
}

template <class T>
MatrixView<const T> Cells<T>::lift(MatrixView<const T> rows, Buffer<T>& memory, double* scratch) const {
  if (lifted_.width() == rows.cols) return rows;
  const Index stride = padded<T>(lifted_.width());
  const MatrixView<T> lifted(memory.reserve(rows.rows * stride), rows.rows, lifted_.width(), stride);
  for (Index i = 0; i < rows.rows; ++i) {
    std::transform(rows.row(i), rows.row(i) + rows.cols, center_.begin(), lifted.row(i), std::minus<>());
    lifted(i, rows.cols) = reach_;
    lifted(i, rows.cols + 1) = 0;
  }
  normalize_rows(lifted, scratch);
  return lifted;
}

template <class T>
Search<T>::Search(const Cells<T>& cells, Index n_rows, Job& job)
    : cells_(&cells), job_(&job), workers_(job.threads()) {
  // A low-rank screen must repay its fitting, and beat the 8-bit product.
  constexpr Index kRowsForScreen = 8192;
  constexpr Index kCellsForScreen = 512;
  if (n_rows >= kRowsForScreen && cells.grid().cells() >= kCellsForScreen) {
    screened_.emplace(cells.lifted()).fit_screen(job);
  }
  if (!lifted().has_screen() && ByteCells<T>::pays(lifted().rows(), n_rows))
    bytes_.emplace(lifted().rows(), job);
}

template <class T>
Matched<T> Search<T>::match(const Samples& X, Index first, Index size, Metric metric, Index count,
                            MatrixView<T> kept, Worker& worker) const {
  const MatrixView<T> rows = kept.data != nullptr
                                 ? kept.middle_rows(first, size)
                                 : MatrixView<T>(worker.rows.reserve(size * X.cols), size, X.cols);
  double* lengths = worker.lengths.reserve(2 * size);
  read_rows(X, first, rows, "X");
  prepare(rows, metric, lengths);
  const MatrixView<const T> inputs = cells_->lift(rows, worker.lifted, lengths + size);

  if (!worker.search) worker.search.emplace(lifted(), *job_, bytes_ ? &*bytes_ : nullptr);
  worker.search->load(inputs, Lookahead(X, first + size, size));
  const MatrixView<Cell> best(worker.best.reserve(size * count), size, count);
  if (count == 1) worker.search->find_winning_cells(best.data);
  for (Index i = 0; i < size; ++i) {
    if (lengths[i] == 0) {
      std::iota(best.row(i), best.row(i) + count, 0);
    } else if (count > 1) {
      worker.search->select(i);
      worker.search->find(count, worker.matches);
      for (Index k = 0; k < count; ++k) best(i, k) = worker.matches[k].cell;
    }
  }
  return {first, rows, lengths, best};
}

template <class T>
double distance(const T* row, const Cells<T>& cells, Cell cell, T* scratch) {
  const Matrix<T>& weights = cells.weights();
  std::transform(row, row + weights.cols, weights.row(cell), scratch, std::minus<>());
  return normalize(scratch, weights.cols);
}

template <class T>
MapErrors errors_of(const Cells<T>& cells, const Samples& X, Metric metric, Job& job) {
  const Index count = std::min<Index>(cells.grid().cells(), 2);
  std::vector<std::optional<MapErrors>> per_row(X.rows);
  Search<T>(cells, X.rows, job).run(X, metric, count, [&](const Matched<T>& block) {
    for (Index i = 0; i < block.rows.rows; ++i) {
      if (block.lengths[i] == 0) continue;
      T* row = block.rows.row(i);
      per_row[block.first + i] = {
          distance(row, cells, block.best(i, 0), row),
          touch(cells.grid(), block.best(i, 0), block.best(i, count - 1)) ? 0.0 : 1.0};
    }
  });
  MapErrors sum;
  double n_rows = 0;
  for (const std::optional<MapErrors>& errors : per_row) {
    if (!errors) continue;
    sum = {sum.quantization + errors->quantization, sum.topographic + errors->topographic};
    ++n_rows;
  }
  require(n_rows > 0, metric == Metric::kCosine ? "X has no nonzero row" : "X has no rows");
  return {sum.quantization / n_rows, sum.topographic / n_rows};
}

template std::vector<float> center_of(const Matrix<float>&);
template std::vector<double> center_of(const Matrix<double>&);
template void prepare(MatrixView<float>, Metric, double*);
template void prepare(MatrixView<double>, Metric, double*);
template class Cells<float>;
template class Cells<double>;
template class Search<float>;
template class Search<double>;
template double distance(const float*, const Cells<float>&, Cell, float*);
template double distance(const double*, const Cells<double>&, Cell, double*);
template MapErrors errors_of(const Cells<float>&, const Samples&, Metric, Job&);
template MapErrors errors_of(const Cells<double>&, const Samples&, Metric, Job&);

}  // namespace fewatoms::detail::map
