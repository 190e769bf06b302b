// Filters over values that lie on a grid, a row for each cell. They work along one side and then the other.
#pragma once

#include "fewatoms/map.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::map {

/// The deviations of a Gaussian neighbourhood, in cells.
struct Radii {
  double down = 1;
  double across = 1;

  Radii times(double factor) const { return {down * factor, across * factor}; }
};

/// Each cell's sum over its neighbourhood, which is 1 at the cell and ends after three deviations.
Matrix<double> blurred(const Matrix<double>& values, Grid grid, Radii radii, Job& job);

/// Interpolates linearly. The corners stay where they are.
Matrix<double> enlarged(const Matrix<double>& values, Grid from, Grid to, Job& job);

/// Whether two cells are the same or meet, even at a corner.
bool touch(Grid grid, Index a, Index b);

}  // namespace fewatoms::detail::map
