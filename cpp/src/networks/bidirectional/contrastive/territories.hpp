// Where the contrastive rule puts its cells on the grid. A new cell joins the territory of its class, near
// the cell that resembles it most.
#pragma once

#include <vector>

#include "networks/bidirectional/grid.hpp"

namespace fewatoms::detail::bidirectional {

constexpr Cell kVacant = -1;

/// The site that class `label` should take next. `holders` gives each site's class, or kVacant. Vacant sites
/// go first; after that, only sites of the classes marked in `donors`, of which there must be one. `near` is
/// a site to stay close to, or kVacant.
Cell choose_site(Grid grid, const std::vector<Cell>& holders, Cell label, Cell near,
                 const std::vector<bool>& donors);

}  // namespace fewatoms::detail::bidirectional
