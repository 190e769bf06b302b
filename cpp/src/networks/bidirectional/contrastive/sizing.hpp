// The grid of a network that was given none.
#pragma once

#include "networks/bidirectional/contrastive/network.hpp"

namespace fewatoms::detail::bidirectional {

/// What fit chooses.
Grid grid_for(Index n_samples, Index n_classes);

/// The grid that a default one becomes when it must hold `n_classes`: itself, unless they would crowd it.
Grid grid_with_room(Grid grid, Index n_classes);

/// Spreads the cells over a larger grid, whose other cells the next samples become.
template <class T>
void enlarge(ContrastiveNetwork<T>& network, Grid grid, Job& job);

}  // namespace fewatoms::detail::bidirectional
