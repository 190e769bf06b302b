#include "networks/map/batch_rule.hpp"

#include <algorithm>
#include <utility>

namespace fewatoms::detail::map {
namespace {

// Adds the rows to their winners' sums, which start from zero if `afresh`. Threads share the cells, so that
// every sum runs in the order of the rows.
template <class T>
void add_to_winners(MatrixView<const T> rows, const Cell* winners, const double* masses, bool afresh,
                    const Sheet& sums, Job& job) {
  constexpr Index kCellsPerTask = 8;
  constexpr Index kNone = -1;
  std::vector<Index> first_won(sums.rows, kNone);
  std::vector<Index> next_won(rows.rows);
  for (Index i = rows.rows - 1; i >= 0; --i) next_won[i] = std::exchange(first_won[winners[i]], i);
  const double flops = 16 * static_cast<double>((rows.rows + sums.rows) * rows.cols);
  job.parallel_blocks(sums.rows, kCellsPerTask, flops, [&](Index first, Index count, int /*worker*/) {
    for (Index cell = first; cell < first + count; ++cell) {
      double* sum = sums.row(cell);
      if (afresh) std::fill_n(sum, sums.cols, 0);
      for (Index i = first_won[cell]; i != kNone; i = next_won[i]) {
        const T* row = rows.row(i);
        const double mass = masses[i];
        for (Index j = 0; j < rows.cols; ++j) sum[j] += mass * row[j];
        sum[rows.cols] += mass;
      }
    }
  });
}

// place(cell, row) may change the first `width` values of each row of `places`, which then give the cell.
template <class T, class Place>
Cells<T> placed(Grid grid, const Sheet& places, Index width, Metric metric, Job& job, const Place& place) {
  Matrix<T> weights(places.rows, width);
  for_row_blocks(places.rows, width, job, [&](Index first, Index count) {
    for (Index cell = first; cell < first + count; ++cell) {
      double* row = places.row(cell);
      place(cell, row);
      if (metric == Metric::kCosine) normalize(row, width);
      std::copy_n(row, width, weights.row(cell));
    }
  });
  return {grid, std::move(weights), metric, job};
}

}  // namespace

template <class T>
Sheet tally(const Cells<T>& cells, const Source& source, Job& job) {
  constexpr Index kValuesPerChunk = 1 << 20;
  const Samples& X = source.rows;
  const Index chunk =
      std::min(X.rows, round_up(ceil_div(kValuesPerChunk, X.cols + 4), kInt16Inputs * job.threads()));
  Buffer<T> memory;
  const MatrixView<T> rows(memory.reserve(chunk * X.cols), chunk, X.cols);
  std::vector<Cell> winners(chunk);
  std::vector<double> masses(chunk);
  Sheet sums(cells.grid().cells(), X.cols + 1);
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
    add_to_winners<T>(rows.middle_rows(0, size), winners.data(), masses.data(), first == 0, sums, job);
  }
  return sums;
}

template <class T>
Cells<T> moved(const Cells<T>& cells, const Sheet& tally, Radii radii, Metric metric, Job& job) {
  constexpr double kLeastMass = 1e-30;  // A cell with less stays where it is.
  const Index width = tally.cols - 1;
  const Sheet sums = blurred(tally, cells.grid(), radii, job);
  return placed<T>(cells.grid(), sums, width, metric, job, [&](Index cell, double* row) {
    if (const double mass = row[width]; mass > kLeastMass) {
      std::transform(row, row + width, row, [=](double sum) { return sum / mass; });
    } else {
      std::copy_n(cells.weights().row(cell), width, row);
    }
  });
}

template <class T>
Cells<T> cells_at(Grid grid, Sheet places, Metric metric, Job& job) {
  return placed<T>(grid, places, places.cols, metric, job, [](Index /*cell*/, double* /*row*/) {});
}

template Sheet tally(const Cells<float>&, const Source&, Job&);
template Sheet tally(const Cells<double>&, const Source&, Job&);
template Cells<float> moved(const Cells<float>&, const Sheet&, Radii, Metric, Job&);
template Cells<double> moved(const Cells<double>&, const Sheet&, Radii, Metric, Job&);
template Cells<float> cells_at(Grid, Sheet, Metric, Job&);
template Cells<double> cells_at(Grid, Sheet, Metric, Job&);

}  // namespace fewatoms::detail::map
