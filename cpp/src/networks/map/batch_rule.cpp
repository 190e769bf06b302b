#include "networks/map/batch_rule.hpp"

#include <algorithm>

namespace fewatoms::detail::map {

template <class T>
Matrix<double> tally(const Cells<T>& cells, const Source& source, Job& job) {
  constexpr Index kValuesPerChunk = 1 << 20;
  constexpr Index kBand = 128;
  const Samples& X = source.rows;
  const Index chunk =
      std::min(X.rows, round_up(ceil_div(kValuesPerChunk, X.cols + 4), kInt16Inputs * job.threads()));
  Buffer<T> memory;
  const MatrixView<T> rows(memory.reserve(chunk * X.cols), chunk, X.cols);
  std::vector<Cell> winners(chunk);
  std::vector<double> masses(chunk);
  Matrix<double> sums(cells.grid().cells(), X.cols + 1);
  Search<T> search(cells, X.rows, job);
  for (Index first = 0; first < X.rows; first += chunk) {
    const Index size = std::min(chunk, X.rows - first);
    const auto note = [&](const Matched<T>& block) {
      for (Index i = 0, at = block.first; i < block.rows.rows; ++i, ++at) {
        winners[at] = block.best(i, 0);
        masses[at] = source.masses != nullptr ? source.masses[first + at] : block.lengths[i] > 0;
      }
      if (source.counts_as_progress) job.advance(block.rows.rows);
    };
    search.run(X.middle_rows(first, size), source.preparation, 1, note, rows);
    // Threads share the columns, so that every sum runs in the order of the rows.
    job.parallel_blocks(X.cols, kBand, 8 * static_cast<double>(size * X.cols),
                        [&](Index column, Index width, int /*worker*/) {
                          for (Index i = 0; i < size; ++i) {
                            const T* row = &rows(i, column);
                            double* sum = &sums(winners[i], column);
                            const double mass = masses[i];
                            for (Index j = 0; j < width; ++j) sum[j] += mass * row[j];
                          }
                        });
    for (Index i = 0; i < size; ++i) sums(winners[i], X.cols) += masses[i];
  }
  return sums;
}

template <class T>
Cells<T> moved(const Cells<T>& cells, const Matrix<double>& tally, Radii radii, Metric metric, Job& job) {
  constexpr double kLeastMass = 1e-30;  // A cell with less stays where it is.
  const Grid grid = cells.grid();
  const Index width = tally.cols - 1;
  const Matrix<double> sums = blurred(tally, grid, radii, job);
  Matrix<double> means(grid.cells(), width);
  for (Index cell = 0; cell < means.rows; ++cell) {
    const double mass = sums(cell, width);
    if (mass > kLeastMass) {
      std::transform(sums.row(cell), &sums(cell, width), means.row(cell),
                     [=](double sum) { return sum / mass; });
    } else {
      std::copy_n(cells.weights().row(cell), width, means.row(cell));
    }
  }
  return cells_at<T>(grid, std::move(means), metric, job);
}

template <class T>
Cells<T> cells_at(Grid grid, Matrix<double> places, Metric metric, Job& job) {
  job.checkpoint();
  if (metric == Metric::kCosine) {
    std::vector<double> lengths(places.rows);
    normalize_rows(places.view(), lengths.data());
  }
  Matrix<T> weights(places.rows, places.cols);
  std::copy(places.values.begin(), places.values.end(), weights.values.begin());
  return {grid, std::move(weights), metric, job};
}

template Matrix<double> tally(const Cells<float>&, const Source&, Job&);
template Matrix<double> tally(const Cells<double>&, const Source&, Job&);
template Cells<float> moved(const Cells<float>&, const Matrix<double>&, Radii, Metric, Job&);
template Cells<double> moved(const Cells<double>&, const Matrix<double>&, Radii, Metric, Job&);
template Cells<float> cells_at(Grid, Matrix<double>, Metric, Job&);
template Cells<double> cells_at(Grid, Matrix<double>, Metric, Job&);

}  // namespace fewatoms::detail::map
