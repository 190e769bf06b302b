// The grid of a network that was given none.
#pragma once

#include <vector>

#include "networks/bidirectional/contrastive/network.hpp"

namespace fewatoms::detail::bidirectional {

/// What fit chooses.
Grid grid_for(Index n_samples, Index n_classes);

struct Enlargement {
  Index row;  ///< It comes just before this row of the batch.
  Grid grid;
};

/// A default grid grows when the first sample of a class would leave too few cells for each.
template <class T>
std::vector<Enlargement> plan_enlargements(const ContrastiveNetwork<T>& network, const Labels& y);

/// Spreads the cells over a larger grid, whose other cells the next samples become.
template <class T>
void enlarge(ContrastiveNetwork<T>& network, Grid grid, Job& job);

}  // namespace fewatoms::detail::bidirectional
