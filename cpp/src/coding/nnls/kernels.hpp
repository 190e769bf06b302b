// The solvers of least squares on the simplex, as the rest of the library sees them.
#pragma once

#include "coding/tile.hpp"

namespace fewatoms::detail {

/// Wolfe's descent, for a tile with a Gram matrix.
template <class Level>
struct SimplexKernels {
  static void solve(const Tile<double>& tile, Scratch& scratch, Solutions& solutions, Job& job);
};

/// One signal in each lane, for a tile that fits_in_lanes().
template <class Level, class T>
struct SimplexLaneKernels {
  static void solve(const Tile<T>& tile, Solutions& solutions);
};

/// For the signals that are still unsolved.
void solve_simplex_safely(const Tile<double>& tile, Solutions& solutions, Job& job);

}  // namespace fewatoms::detail
