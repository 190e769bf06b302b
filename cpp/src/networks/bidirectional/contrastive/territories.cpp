#include "networks/bidirectional/contrastive/territories.hpp"

#include "networks/bidirectional/grid.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
Territories<T>::Territories(ContrastiveLayer<T>& layer, Index n_classes)
    : layer_(layer), cell_at_(layer.sites.size()), members_(n_classes) {
  for (Cell cell = 0; cell < layer.grid.cells(); ++cell) cell_at_[layer.sites[cell]] = cell;
  for (Cell cell = 0; cell < layer.bottom_up.used(); ++cell) {
    std::vector<Cell>& members = members_[territory_of(layer.owners[cell])];
    n_held_ += members.empty() ? 1 : 0;
    members.push_back(cell);
  }
}

template <class T>
bool Territories<T>::is_open(Cell site) const {
  const Cell cell = cell_at_[site];
  if (!layer_.bottom_up.full()) return cell >= layer_.bottom_up.used();
  return static_cast<double>(size_of(layer_.owners[cell])) > std::max(equal_share_, 1.0);
}

// The open site on the territory's border that keeps it compact and is near `like`, or kNoCell.
template <class T>
Cell Territories<T>::site_beside(Cell territory, Cell like) const {
  constexpr Index kStepsPerContact = 8;
  std::vector<Cell> contacts;
  for (const Cell cell : members_[territory]) {
    for_each_around(layer_.grid, layer_.sites[cell], [&](Cell site) {
      if (is_open(site)) contacts.push_back(site);
    });
  }
  std::sort(contacts.begin(), contacts.end());
  Cell best = kNoCell;
  Index best_merit = 0;
  for (auto first = contacts.begin(); first != contacts.end();) {
    const auto last = std::upper_bound(first, contacts.end(), *first);
    const Index merit = kStepsPerContact * (last - first) -
                        (like == kNoCell ? 0 : steps_between(layer_.grid, *first, layer_.sites[like]));
    if (best == kNoCell || merit > best_merit) {
      best = *first;
      best_merit = merit;
    }
    first = last;
  }
  return best;
}

// Of a few open sites, the one with most room for a new territory.
template <class T>
Cell Territories<T>::site_apart() const {
  constexpr int kCandidates = 8;
  constexpr Index kReach = 8;
  const Grid grid = layer_.grid;
  Random random{static_cast<std::uint64_t>(layer_.bottom_up.used())};
  Cell best = 0;
  Index most_room = 0;
  for (int k = 0; k < kCandidates; ++k) {
    auto site = static_cast<Cell>(random.below(grid.cells()));
    while (!is_open(site)) site = site + 1 < grid.cells() ? site + 1 : 0;
    const Index row = site / grid.cols;
    const Index col = site % grid.cols;
    Index room = kReach + 1;
    for (Index i = std::max<Index>(row - kReach, 0); i <= std::min(row + kReach, grid.rows - 1); ++i) {
      for (Index j = std::max<Index>(col - kReach, 0); j <= std::min(col + kReach, grid.cols - 1); ++j) {
        const Index steps = std::max(std::abs(i - row), std::abs(j - col));
        if (steps < room && !is_open(static_cast<Cell>(i * grid.cols + j))) room = steps;
      }
    }
    if (room > most_room) best = site;
    most_room = std::max(room, most_room);
  }
  return best;
}

template <class T>
Cell Territories<T>::recruit(Cell label, Cell like) {
  constexpr double kFairShare = 0.8;  // Of an equal share of the cells: what any class may claim.
  const Cell territory = territory_of(label);
  const Index size = size_of(territory);
  const bool full = layer_.bottom_up.full();
  equal_share_ =
      static_cast<double>(layer_.bottom_up.used()) / static_cast<double>(n_held_ + (size == 0 ? 1 : 0));
  if (full && size > 0 && static_cast<double>(size + 1) > kFairShare * equal_share_) return kNoCell;
  if (full && n_held_ == layer_.bottom_up.used()) return kNoCell;
  Cell site = site_beside(territory, like);
  if (site == kNoCell) site = site_apart();

  // The donor gives up its least useful cell, wherever that is, and the site's resident moves there.
  const Cell resident = cell_at_[site];
  auto cell = static_cast<Cell>(layer_.bottom_up.used());
  if (full) {
    std::vector<Cell>& donors = members_[layer_.owners[resident]];
    const auto younger = [&](Cell a, Cell b) {
      return std::pair(layer_.ages[a], a) < std::pair(layer_.ages[b], b);
    };
    const auto given = std::min_element(donors.begin(), donors.end(), younger);
    cell = *given;
    donors.erase(given);
  }
  std::swap(cell_at_[layer_.sites[cell]], cell_at_[site]);
  std::swap(layer_.sites[cell], layer_.sites[resident]);
  n_held_ += size == 0 ? 1 : 0;
  members_[territory].push_back(cell);
  layer_.owners[cell] = label;
  layer_.ages[cell] = 0;
  layer_.wins.forget(cell);
  return cell;
}

template class Territories<float>;
template class Territories<double>;

}  // namespace fewatoms::detail::bidirectional
