#include "networks/bidirectional/contrastive/sizing.hpp"

#include <algorithm>
#include <cmath>

namespace fewatoms::detail::bidirectional {
namespace {

constexpr Index kCellsPerClass = 4;

Grid square_with(Index n_cells) {
  const auto side = static_cast<Index>(std::ceil(std::sqrt(static_cast<double>(n_cells))));
  return {side, side};
}

// Each cell's site, in the same part of `large` as it was of `small`, and then the sites that are left.
std::vector<Cell> spread_sites(const std::vector<Cell>& sites, Grid small, Grid large) {
  std::vector<Cell> spread;
  std::vector<bool> taken(large.cells());
  for (const Cell site : sites) {
    const Index row = (2 * (site / small.cols) + 1) * large.rows / (2 * small.rows);
    const Index col = (2 * (site % small.cols) + 1) * large.cols / (2 * small.cols);
    spread.push_back(static_cast<Cell>(row * large.cols + col));
    taken[spread.back()] = true;
  }
  for (Cell site = 0; site < large.cells(); ++site) {
    if (!taken[site]) spread.push_back(site);
  }
  return spread;
}

}  // namespace

// A cell for every few samples, up to a stream's grid, but always several for each class.
Grid grid_for(Index n_samples, Index n_classes) {
  constexpr Index kSamplesPerCell = 8;
  const Index for_samples = std::min(ceil_div(n_samples, kSamplesPerCell), kStreamGrid.cells());
  return square_with(std::max({for_samples, std::min(kCellsPerClass * n_classes, n_samples), n_classes}));
}

Grid grid_with_room(Grid grid, Index n_classes) {
  if (kCellsPerClass * n_classes <= grid.cells()) return grid;
  return square_with(std::max(2 * kCellsPerClass * n_classes, kStreamGrid.cells()));
}

template <class T>
void enlarge(ContrastiveNetwork<T>& network, Grid grid, Job& job) {
  const ContrastiveLayer<T> small = std::move(network.layers[0]);
  network.options.grids = {grid};
  network.reset_layers(job);
  network.next_screen_fit = 0;

  ContrastiveLayer<T>& layer = network.layers[0];
  AlignedRows<T> rows = std::move(layer.bottom_up).release();
  for (Index cell = 0; cell < small.bottom_up.used(); ++cell) {
    std::copy_n(small.bottom_up.row(cell), rows.cols(), rows.row(cell));
    std::copy_n(small.exemplars.row(cell), rows.cols(), layer.exemplars.row(cell));
    layer.ages[cell] = small.ages[cell];
    layer.owners[cell] = small.owners[cell];
  }
  layer.wins = small.wins;
  layer.wins.resize(grid.cells());
  layer.bottom_up = CellWeights<T>(std::move(rows), small.bottom_up.used());
  layer.sites = spread_sites(small.sites, small.grid, grid);
  layer.spread = small.spread;
  layer.n_spreads = small.n_spreads;
}

template void enlarge(ContrastiveNetwork<float>&, Grid, Job&);
template void enlarge(ContrastiveNetwork<double>&, Grid, Job&);

}  // namespace fewatoms::detail::bidirectional
