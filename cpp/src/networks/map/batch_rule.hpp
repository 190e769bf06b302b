// Kohonen's batch rule: each cell becomes the mean of all samples, weighted by how near their winners lie.
#pragma once

#include "networks/map/cells.hpp"
#include "networks/map/sheet.hpp"

namespace fewatoms::detail::map {

/// What a pass learns from: the caller's samples, or prepared rows, each of which may stand for many.
struct Source {
  Samples rows;
  Metric preparation = Metric::kEuclidean;  ///< That leaves rows as they are.
  const double* masses = nullptr;           ///< Null is 1 for each.
  bool counts_as_progress = false;
};

/// For each cell, the sum of the rows that it wins and then their mass.
template <class T>
Sheet tally(const Cells<T>& cells, const Source& source, Job& job);

/// Where `cells` go, given their tally.
template <class T>
Cells<T> moved(const Cells<T>& cells, const Sheet& tally, Radii radii, Metric metric, Job& job);

/// Cells at these places or, under the cosine metric, in their directions.
template <class T>
Cells<T> cells_at(Grid grid, Sheet places, Metric metric, Job& job);

}  // namespace fewatoms::detail::map
