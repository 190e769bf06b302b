#include "networks/map/sheet.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "search/cell_weights.hpp"

namespace fewatoms {
namespace detail::map {
namespace {

// A filter along one side. Place i sums `count` places from `first` on, with the factors from `offset` on.
struct Filter {
  struct Place {
    Index first;
    Index count;
    Index offset;
  };
  std::vector<Place> places;
  std::vector<double> factors;
};

Filter gaussian(Index side, double radius) {
  const auto reach = static_cast<Index>(std::min(std::ceil(3 * radius), static_cast<double>(side - 1)));
  Filter filter;
  for (Index step = -reach; step <= reach; ++step) {
    const double deviations = step == 0 ? 0 : static_cast<double>(step) / radius;
    filter.factors.push_back(std::exp(-deviations * deviations / 2));
  }
  for (Index i = 0; i < side; ++i) {
    const Index first = std::max<Index>(i - reach, 0);
    filter.places.push_back({first, std::min(i + reach + 1, side) - first, first - i + reach});
  }
  return filter;
}

Filter interpolation(Index from, Index to) {
  Filter filter;
  for (Index i = 0; i < to; ++i) {
    const double at = static_cast<double>(i * (from - 1)) / static_cast<double>(std::max<Index>(to - 1, 1));
    const auto first = static_cast<Index>(at);
    const double beyond = at - static_cast<double>(first);
    filter.places.push_back({first, std::min<Index>(2, from - first), 2 * i});
    filter.factors.insert(filter.factors.end(), {1 - beyond, beyond});
  }
  return filter;
}

// The rows of `values` come in groups of `side` lines, and each line has `inner` rows. Filters over the
// lines.
Sheet filtered(MatrixView<const double> values, Index side, Index inner, const Filter& filter, Job& job) {
  constexpr Index kValuesPerTask = 1 << 15;
  const auto new_side = static_cast<Index>(filter.places.size());
  const Index longest = filter.places[new_side / 2].count + 1;
  Sheet result(values.rows / side * new_side, values.cols);
  std::vector<Cell> lines(side);
  std::iota(lines.begin(), lines.end(), 0);
  const double flops = 8 * static_cast<double>(longest) * static_cast<double>(result.rows * result.cols);
  job.parallel_blocks(result.rows, ceil_div(kValuesPerTask, longest * values.cols), flops,
                      [&](Index first, Index count, int /*worker*/) {
                        with_winner_kernels<double>([&](auto kernels) {
                          for (Index cell = first; cell < first + count; ++cell) {
                            const Index line = cell / inner;
                            const Filter::Place place = filter.places[line % new_side];
                            const double* start = values.row(line / new_side * side * inner + cell % inner);
                            kernels.combine({start, side, values.cols, inner * values.cols},
                                            &lines[place.first], &filter.factors[place.offset], place.count,
                                            result.row(cell));
                          }
                        });
                      });
  return result;
}

Sheet filtered(MatrixView<const double> values, Grid grid, const Filter& down, const Filter& across,
               Job& job) {
  return filtered(filtered(values, grid.rows, grid.cols, down, job), grid.cols, 1, across, job);
}

}  // namespace

Sheet blurred(const Sheet& values, Grid grid, Radii radii, Job& job) {
  return filtered(values, grid, gaussian(grid.rows, radii.down), gaussian(grid.cols, radii.across), job);
}

Sheet enlarged(MatrixView<const double> values, Grid from, Grid to, Job& job) {
  return filtered(values, from, interpolation(from.rows, to.rows), interpolation(from.cols, to.cols), job);
}

bool touch(Grid grid, Index a, Index b) {
  return std::abs(a / grid.cols - b / grid.cols) <= 1 && std::abs(a % grid.cols - b % grid.cols) <= 1;
}

}  // namespace detail::map

Matrix<double> u_matrix(const Samples& weights, Grid grid, const Execution& execution) {
  detail::require_rows(weights, "weights");
  detail::require(grid.cols > 0 && weights.rows % grid.cols == 0 && weights.rows / grid.cols == grid.rows,
                  "weights must have a row for each of ", grid.rows, " x ", grid.cols, " cells, got ",
                  weights.rows);
  detail::Job job(execution);
  const Matrix<double> cells = detail::read_all<double>(weights, "weights");
  Matrix<double> result(grid.rows, grid.cols);
  job.parallel_for(grid.rows, 32 * static_cast<double>(cells.values.size()), [&](Index row, int /*worker*/) {
    std::vector<double> gap(cells.cols);
    for (Index col = 0; col < grid.cols; ++col) {
      const double* own = cells.row(row * grid.cols + col);
      Index n_around = -1;  // The cell itself comes up too.
      for (Index i = std::max<Index>(row - 1, 0); i < std::min(row + 2, grid.rows); ++i) {
        for (Index j = std::max<Index>(col - 1, 0); j < std::min(col + 2, grid.cols); ++j, ++n_around) {
          std::transform(own, own + cells.cols, cells.row(i * grid.cols + j), gap.begin(), std::minus<>());
          result(row, col) += detail::normalize(gap.data(), cells.cols);
        }
      }
      result(row, col) /= static_cast<double>(std::max<Index>(n_around, 1));
    }
  });
  return result;
}

}  // namespace fewatoms
