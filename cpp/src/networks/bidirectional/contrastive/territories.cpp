#include "networks/bidirectional/contrastive/territories.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

// The open site farthest from all others, where a new territory has most room: the last that a flood reaches.
Cell most_remote(Grid grid, std::vector<bool> open) {
  std::vector<Cell> flooded;
  for (Cell site = 0; site < grid.cells(); ++site) {
    if (!open[site]) flooded.push_back(site);
  }
  for (std::size_t next = 0; next < flooded.size(); ++next) {
    for_each_around(grid, flooded[next], [&](Cell site) {
      if (open[site]) flooded.push_back(site);
      open[site] = false;
    });
  }
  return flooded.empty() ? 0 : flooded.back();
}

}  // namespace

Cell choose_site(Grid grid, const std::vector<Cell>& holders, Cell label, Cell near,
                 const std::vector<bool>& donors) {
  const bool any_vacant = std::find(holders.begin(), holders.end(), kVacant) != holders.end();
  const auto is_open = [&](Cell site) {
    return any_vacant ? holders[site] == kVacant : donors[holders[site]];
  };

  std::vector<std::uint8_t> contacts(holders.size());
  std::vector<Cell> border;
  for (Cell site = 0; site < grid.cells(); ++site) {
    if (holders[site] != label) continue;
    for_each_around(grid, site, [&](Cell other) {
      if (is_open(other) && contacts[other]++ == 0) border.push_back(other);
    });
  }
  if (border.empty()) {
    std::vector<bool> open(holders.size());
    for (Cell site = 0; site < grid.cells(); ++site) open[site] = is_open(site);
    return most_remote(grid, std::move(open));
  }

  // Contacts keep a territory compact; one is worth this many steps away from `near`.
  constexpr Index kStepsPerContact = 8;
  const auto merit = [&](Cell site) {
    return kStepsPerContact * contacts[site] - (near == kVacant ? 0 : steps_between(grid, site, near));
  };
  return *std::max_element(border.begin(), border.end(), [&](Cell a, Cell b) { return merit(a) < merit(b); });
}

}  // namespace fewatoms::detail::bidirectional
