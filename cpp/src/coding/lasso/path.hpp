// The kernels of the lasso path. They work on the first signal of a tile.
#pragma once

#include "coding/lasso/penalties.hpp"

namespace fewatoms::detail {

/// A point of a lasso path, with its code in the units of the input and its atoms in ascending order.
struct Knot {
  double alpha = 0;
  Index count = 0;
  const std::int32_t* atoms = nullptr;
  const double* values = nullptr;
};

/// Where the optimality conditions hold.
struct KnotVerdict {
  bool at_knot = false;
  bool halfway = false;  ///< From the knot before.
};

/// Receives the knots of a lasso path, by strictly falling alpha.
struct KnotListener {
  void* context;
  void (*knot)(void* context, const Knot& knot, KnotVerdict verdict);
};

template <class Level>
struct LassoPathKernels {
  /// Follows the path. On degenerate problems it may end before parameters.alpha.
  static void trace(const Tile<double>& tile, const LassoParameters& parameters, KnotListener listener,
                    Job& job);
  static bool is_optimal_halfway(const Tile<double>& tile, const LassoParameters& parameters,
                                 const Knot& from, const Knot& to, Job& job);
};

}  // namespace fewatoms::detail
