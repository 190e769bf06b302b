// Filters over values that lie on a grid, a row for each cell. They work along one side and then the other.
#pragma once

#include "fewatoms/map.hpp"
#include "runtime/buffer.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::map {

/// A row for each cell. Unlike a Matrix it starts unset, so that the threads that fill it are the first to
/// touch it.
class Sheet : public MatrixView<double> {
 public:
  Sheet(Index n_cells, Index width) : MatrixView(nullptr, n_cells, width) {
    data = memory_.reserve(n_cells * width);
  }

 private:
  Buffer<double> memory_;
};

/// Runs body(first, count) over blocks of `n_rows` rows, where each of a row's `width` values takes a few
/// steps.
template <class Body>
void for_row_blocks(Index n_rows, Index width, Job& job, const Body& body) {
  constexpr Index kValuesPerTask = 1 << 13;
  constexpr double kFlopsPerValue = 32;  // As long as it takes to fetch one.
  job.parallel_blocks(n_rows, ceil_div(kValuesPerTask, width),
                      kFlopsPerValue * static_cast<double>(n_rows * width),
                      [&](Index first, Index count, int /*worker*/) { body(first, count); });
}

/// The deviations of a Gaussian neighbourhood, in cells.
struct Radii {
  double down = 1;
  double across = 1;

  Radii times(double factor) const { return {down * factor, across * factor}; }
};

/// Each cell's sum over its neighbourhood, which is 1 at the cell and ends after three deviations.
Sheet blurred(const Sheet& values, Grid grid, Radii radii, Job& job);

/// Interpolates linearly. The corners stay where they are.
Sheet enlarged(MatrixView<const double> values, Grid from, Grid to, Job& job);

/// Whether two cells are the same or meet, even at a corner.
bool touch(Grid grid, Index a, Index b);

}  // namespace fewatoms::detail::map
