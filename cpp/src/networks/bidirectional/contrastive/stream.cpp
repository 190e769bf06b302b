// Going on with a stream under the default rule: what happens between the samples.
#include <algorithm>
#include <numeric>

#include "networks/bidirectional/contrastive/sizing.hpp"
#include "networks/bidirectional/contrastive/trainer.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

// Until a stream is this long, each refit of the input map learns it afresh.
constexpr Index kSettlingSamples = 256;

// The cells and the planes go on standing for the same samples.
template <class T>
void change_input_map(ContrastiveNetwork<T>& network, InputMap<T> map) {
  ContrastiveLayer<T>& layer = network.layers[0];
  const Index used = layer.bottom_up.used();
  AlignedRows<T> cells = std::move(layer.bottom_up).release();
  map.adopt_units(network.input_map, cells.view().middle_rows(0, used));
  layer.bottom_up = CellWeights<T>(std::move(cells), used);
  map.adopt_units(network.input_map, layer.exemplars.view().middle_rows(0, used));
  map.adopt_planes(network.input_map, network.planes.weights.view().middle_cols(0, network.input_width));
  network.input_map = std::move(map);
  network.next_screen_fit = 0;
  constexpr std::int64_t kFewSpreads = 100;  // The next samples measure it anew.
  layer.n_spreads = std::min(layer.n_spreads, kFewSpreads);
}

// The input map is refitted, and a default grid makes room for as many samples again.
template <class T>
void refit(ContrastiveNetwork<T>& network, Job& job) {
  const Reservoir<T>& reservoir = network.reservoir;
  InputMap<T> map = reservoir.fitted_map(job);
  if (network.settling) {
    network.input_map = std::move(map);
    network.start_over(job);
    std::vector<Index> rows(reservoir.samples.rows);
    std::iota(rows.begin(), rows.end(), Index{0});
    Trainer<T>(network, job).stream(reservoir.samples, reservoir.labels.data(), rows);
    job.advance(-reservoir.samples.rows);
    network.settling = reservoir.n_offered < kSettlingSamples;
    return;
  }
  change_input_map(network, std::move(map));
  const Grid grid = grid_for(2 * reservoir.n_offered, 0);
  if (network.enlargeable && grid.cells() > network.options.grids[0].cells()) enlarge(network, grid, job);
}

// Learns `order` up to the first sample of a class that would crowd a default grid, and makes room for that.
template <class T>
Index learn_until_crowded(ContrastiveNetwork<T>& network, const Samples& X, const Labels& y, RowOrder order,
                          Job& job) {
  const Grid grid = network.options.grids[0];
  Grid wanted = grid;
  if (network.enlargeable && grid_with_room(grid, network.n_classes()).cells() > grid.cells()) {
    std::vector<std::int64_t> counts = network.class_counts;
    Index n_met = network.n_classes() - std::count(counts.begin(), counts.end(), 0);
    for (Index i = 0; i < order.count; ++i) {
      if (counts[y.values[order[i]]]++ == 0) wanted = grid_with_room(grid, ++n_met);
      if (wanted.cells() > grid.cells()) order.count = i;
    }
  }
  Trainer<T>(network, job).stream(X, y.values, order);
  if (wanted.cells() > grid.cells()) enlarge(network, wanted, job);
  return order.count;
}

}  // namespace

template <class T>
bool ContrastiveNetwork<T>::grows_for(const Labels& y) const {
  if (!enlargeable) return false;
  const bool doubles = !settling && reservoir.n_offered + y.size >= next_refit;
  const auto n_met = static_cast<Index>(met_classes().size());
  std::vector<bool> is_new(y.n_classes);
  for (Index row = 0; row < y.size; ++row)
    is_new[y.values[row]] = y.values[row] >= n_classes() || this->class_counts[y.values[row]] == 0;
  const Index n_new = std::count(is_new.begin(), is_new.end(), true);
  const Grid grid = grid_with_room(options.grids[0], n_new > 0 ? n_met + n_new : 0);
  if (grid.cells() == options.grids[0].cells()) return doubles && grid.cells() < kStreamGrid.cells();
  require_memory_for({grid}, this->input_width, sizeof(T));
  return true;
}

template <class T>
void ContrastiveNetwork<T>::stream(const Samples& X, const Labels& y, const std::vector<Index>& rows,
                                   Job& job) {
  const auto n_rows = static_cast<Index>(rows.size());
  for (Index done = 0; done < n_rows;) {
    const Index due = done + next_refit - reservoir.n_offered;
    const Index end = std::min(due, n_rows);
    if (settling) {
      if (end < due)
        Trainer<T>(*this, job).stream(X, y.values, {rows, done, end});  // A refit would forget them.
      job.advance(end < due ? 0 : end - done);
      for (; done < end; ++done) reservoir.offer(X, rows[done], y.values[rows[done]]);
    } else {
      done += learn_until_crowded(*this, X, y, {rows, done, end}, job);
    }
    if (done < due) continue;
    // What a drifting stream has shown is a poor guide to what comes, so its map is refitted sooner.
    drifting = reservoir.n_offered >= kSettlingSamples && reservoir.drifts();
    next_refit += drifting ? ceil_div(next_refit, 4) : next_refit;
    const bool superseded =
        settling && reservoir.n_offered < kSettlingSamples && n_rows - done >= reservoir.n_offered;
    if (!superseded) refit(*this, job);
  }
}

template bool ContrastiveNetwork<float>::grows_for(const Labels&) const;
template bool ContrastiveNetwork<double>::grows_for(const Labels&) const;
template void ContrastiveNetwork<float>::stream(const Samples&, const Labels&, const std::vector<Index>&,
                                                Job&);
template void ContrastiveNetwork<double>::stream(const Samples&, const Labels&, const std::vector<Index>&,
                                                 Job&);

}  // namespace fewatoms::detail::bidirectional
