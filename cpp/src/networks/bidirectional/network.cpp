#include "networks/bidirectional/network.hpp"

#include <numeric>

namespace fewatoms::detail::bidirectional {
namespace {

using Counts = Matrix<std::int64_t>;

// A row of cell, class and count for each count that is not zero.
Counts win_table(const WinCounts& wins, Index n_cells) {
  Counts table(0, 3);
  for (Index cell = 0; cell < n_cells; ++cell) {
    for (const auto& [label, count] : wins.of(cell)) {
      table.values.insert(table.values.end(), {cell, label, count});
      ++table.rows;
    }
  }
  return table;
}

WinCounts read_wins(const StateReader& read, Index n_classes, Index n_cells) {
  WinCounts wins(n_cells);
  // Files up to version 0.2 have a count for every class and cell.
  if (read.state.has("wins")) {
    const Counts all = read.matrix<std::int64_t>("wins", n_classes, n_cells);
    for (Index label = 0; label < n_classes; ++label) {
      for (Index cell = 0; cell < n_cells; ++cell) {
        if (all(label, cell) > 0) wins.add(label, cell, all(label, cell));
      }
    }
    return wins;
  }
  const Counts table = read.matrix<std::int64_t>("win_table", State::kAny, 3);
  for (Index i = 0; i < table.rows; ++i) {
    const std::int64_t* row = table.row(i);
    const bool ascends = i == 0 || std::lexicographical_compare(row - 3, row - 1, row, row + 2);
    require(ascends && row[0] < n_cells && row[1] < n_classes && row[2] > 0,
            "the state's win_table is out of range");
    wins.add(row[1], row[0], row[2]);
  }
  return wins;
}

}  // namespace

void require_memory_for(const std::vector<Grid>& grids, Index input_width, double value_bytes) {
  double bytes = 0;
  auto below = static_cast<double>(input_width);
  for (const Grid grid : grids) {
    // Exemplars or top-down weights double the weights; the rest covers counts, sketches and the search.
    bytes += static_cast<double>(grid.cells()) * value_bytes * (2 * below + 256);
    below = static_cast<double>(grid.cells());
  }
  require_memory(bytes, "a network with so many cells (grids)");
}

template <class T>
Layer<T>::Layer(Grid grid, Index width, double alpha, Job& job)
    : grid(grid),
      alpha(static_cast<T>(alpha)),
      bottom_up(AlignedRows<T>(grid.cells(), width, job), 0),
      ages(grid.cells()),
      sites(grid.cells()),
      wins(grid.cells()) {
  std::iota(sites.begin(), sites.end(), 0);
}

template <class T>
void Layer<T>::put(State& state) const {
  state.put_matrix("bottom_up", bottom_up.contiguous());
  state.put_scalar<std::int64_t>("used", bottom_up.used());
  state.put_vector("ages", ages);
  state.put_matrix("win_table", win_table(wins, grid.cells()));
}

template <class T>
void Layer<T>::restore(const StateReader& read, Index n_classes) {
  const Index cells = grid.cells();
  const auto used = read.scalar<std::int64_t>("used", 0, static_cast<double>(cells));
  bottom_up =
      CellWeights<T>(AlignedRows<T>(read.unit_matrix<T>("bottom_up", cells, bottom_up.width()).view()), used);
  ages = read.vector<std::int64_t>("ages", cells);
  wins = read_wins(read, n_classes, cells);
}

template <class T>
Network<T>::Network(Index n_features, Index input_width, BidirectionalOptions chosen, Grid default_grid)
    : options(std::move(chosen)), n_features(n_features), input_width(input_width) {
  if (options.grids.empty()) options.grids = {default_grid};
  require_memory_for(options.grids, input_width, sizeof(T));
}

template <class T>
State Network<T>::state() const {
  State state;
  state.texts["model"] = kModelName;
  state.put_part("options", options.state());
  state.put_scalar<std::int64_t>("n_features", n_features);
  state.put_scalar("n_seen", n_seen);
  state.put_vector("class_counts", class_counts);
  weighting.put(state);
  return state;
}

template <class T>
void Network<T>::restore(const State& state, Job& job) {
  const StateReader read{state};
  n_seen = read.scalar<std::int64_t>("n_seen");
  class_counts = read.vector<std::int64_t>("class_counts", State::kAny);
  weighting.restore(state, class_counts);
  // A damaged state must not ask for much more memory than it takes itself.
  for (Index i = 0; i < n_layers(); ++i) {
    const Index width = i > 0 ? grids()[i - 1].cells() : input_width;
    state.tensor(join("layer", i, ".bottom_up"), element_type_of<T>(), {grids()[i].cells(), width});
    require((state.scalar<std::int64_t>(join("layer", i, ".used")) == 0) ==
                (state.scalar<std::int64_t>("layer0.used") == 0),
            "the state has an empty layer");
  }
  require_room(n_classes());
  reset_layers(job);
}

template struct Layer<float>;
template struct Layer<double>;
template struct Network<float>;
template struct Network<double>;

}  // namespace fewatoms::detail::bidirectional
