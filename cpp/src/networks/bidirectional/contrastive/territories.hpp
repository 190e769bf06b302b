// Where the contrastive rule puts its cells on the grid. A new cell joins the territory of its class, near
// the cell that resembles it most.
#pragma once

#include <vector>

#include "networks/bidirectional/contrastive/network.hpp"

namespace fewatoms::detail::bidirectional {

constexpr Cell kNoCell = -1;

/// An index of a layer's cells by site and by class. While it lives, nothing else may recruit a cell.
template <class T>
class Territories {
 public:
  Territories(ContrastiveLayer<T>& layer, Index n_classes);

  /// Gives `label` a cell near the cell `like`, which may be kNoCell. On a full grid, a class well below an
  /// equal share takes a cell from one above it, and any other gets kNoCell.
  Cell recruit(Cell label, Cell like);

 private:
  /// Without top-down input all cells form one territory.
  Cell territory_of(Cell label) const { return layer_.alpha > 0 ? label : 0; }
  Index size_of(Cell territory) const { return static_cast<Index>(members_[territory].size()); }
  bool is_open(Cell site) const;
  Cell site_beside(Cell territory, Cell like) const;
  Cell site_apart() const;

  ContrastiveLayer<T>& layer_;
  std::vector<Cell> cell_at_;
  std::vector<std::vector<Cell>> members_;
  Index n_held_ = 0;  ///< Territories that have cells.
  double equal_share_ = 0;
};

}  // namespace fewatoms::detail::bidirectional
