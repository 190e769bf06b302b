// OMP's vector code, as the rest of the library sees it.
#pragma once

#include "coding/tile.hpp"

namespace fewatoms::detail {

/// The options, with the defaults and limits of one dictionary applied.
struct OmpParameters {
  Index max_atoms = 0;
  double max_squared_error = -1;  ///< Negative for none.
  bool positive = false;
  bool by_residual = false;
};

template <class Level, class T>
struct OmpKernels {
  static void solve(const Tile<T>& tile, const OmpParameters& parameters, Scratch& scratch,
                    Solutions& solutions, Job& job);
};

}  // namespace fewatoms::detail
