// The lasso's solvers, as the rest of the library sees them.
#pragma once

#include "coding/lasso/penalties.hpp"

namespace fewatoms::detail {

/// LARS.
template <class Level, class T>
struct LassoKernels {
  static void solve(const Tile<T>& tile, const LassoParameters& parameters, Scratch& scratch,
                    Solutions& solutions, Job& job);
};

/// The last resort, for signals on which LARS is stuck even in float64.
void solve_lasso_safely(const Tile<double>& tile, const LassoParameters& parameters, Solutions& solutions,
                        Job& job);

}  // namespace fewatoms::detail
