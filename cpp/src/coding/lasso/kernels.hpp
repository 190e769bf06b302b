// The lasso's solvers, as the rest of the library sees them.
#pragma once

#include "coding/lasso/penalties.hpp"

namespace fewatoms::detail {

/// The most atoms with which each signal gets one lane of a vector. A step there costs their number squared.
constexpr Index kMaxLaneAtoms = 16;

/// Whether the cost per signal, rather than its arithmetic, would be most of the time.
template <class T>
[[gnu::always_inline]] inline bool fits_in_lanes(const Tile<T>& tile) {
  constexpr Index kMaxFeatures = 512;  // With more, the correlations cost more than the path.
  return tile.atoms.count <= kMaxLaneAtoms && tile.atoms.n_features <= kMaxFeatures &&
         tile.signals[0].mask == nullptr;
}

/// One signal in each lane, for a tile that fits and a path that ends at alpha.
template <class Level, class T>
struct LassoLaneKernels {
  static void solve(const Tile<T>& tile, const LassoParameters& parameters, Solutions& solutions);
};

/// LARS, for the signals that are still unsolved.
template <class Level, class T>
struct LassoKernels {
  static void solve(const Tile<T>& tile, const LassoParameters& parameters, Scratch& scratch,
                    Solutions& solutions, Job& job);
};

/// The last resort, for signals on which LARS is stuck even in float64.
void solve_lasso_safely(const Tile<double>& tile, const LassoParameters& parameters, Solutions& solutions,
                        Job& job);

}  // namespace fewatoms::detail
