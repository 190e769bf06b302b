// Laying a map out from nothing. It starts as a few cells on the principal plane and grows to its grid, so a
// neighbourhood of one cell spans less and less of the data, and the wide early passes cost little.
#pragma once

#include "networks/map/batch_rule.hpp"

namespace fewatoms::detail::map {

template <class T>
struct Layout {
  Cells<T> cells;
  Radii radii;  ///< The neighbourhood that keeps them in order.
};

/// How many samples are enough to order a grid.
Index samples_to_learn(Grid grid);
/// Those, and others on which to judge the result.
Index samples_to_order(Grid grid);

/// `points` are prepared rows. If they have no masses, any first part of them must be a fair sample. The new
/// cells face the same way as the `earlier` ones, if there are any.
template <class T>
Layout<T> ordered(const Source& points, const MapOptions& options, const Cells<T>* earlier, Job& job);

}  // namespace fewatoms::detail::map
