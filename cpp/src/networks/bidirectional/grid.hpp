// Neighbourhoods on a grid, which does not wrap.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "fewatoms/bidirectional.hpp"
#include "search/winner.hpp"

namespace fewatoms::detail::bidirectional {

/// Visits the 3×3 sites around `site`, itself included, in ascending order.
template <class Visit>
void for_each_around(Grid grid, Index site, const Visit& visit) {
  const Index row = site / grid.cols;
  const Index col = site % grid.cols;
  for (Index i = std::max<Index>(row - 1, 0); i <= std::min(row + 1, grid.rows - 1); ++i) {
    for (Index j = std::max<Index>(col - 1, 0); j <= std::min(col + 1, grid.cols - 1); ++j) {
      visit(static_cast<Cell>(i * grid.cols + j));
    }
  }
}

/// In moves of a chess king.
inline Index steps_between(Grid grid, Index a, Index b) {
  return std::max(std::abs(a / grid.cols - b / grid.cols), std::abs(a % grid.cols - b % grid.cols));
}

}  // namespace fewatoms::detail::bidirectional
