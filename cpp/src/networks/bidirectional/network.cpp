#include "networks/bidirectional/network.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <string>

#include "runtime/check.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

constexpr const char* kModelName = "BidirectionalNetwork";

template <class V>
void extend_rows(Matrix<V>& matrix, Index rows) {
  matrix.values.resize(rows * matrix.cols);
  matrix.rows = rows;
}

template <class T>
double bytes_needed(const Network<T>& network, const std::vector<Grid>& grids, Index n_classes) {
  double bytes = 0;
  // The paper's rule has a top-down weight and a count for each cell and class.
  const double per_class = network.contrastive() ? 0 : 24;
  auto below = static_cast<double>(network.input_width());
  for (const Grid grid : grids) {
    // Exemplars or top-down weights double the weights; the rest covers counts, sketches and the search.
    const auto cells = static_cast<double>(grid.cells());
    bytes += cells * (sizeof(T) * (2 * below + 256) + per_class * static_cast<double>(n_classes));
    below = cells;
  }
  return bytes;
}

template <class V>
void require_within(const std::vector<V>& values, double least, double most, const char* name) {
  const auto within = [&](V value) {
    return static_cast<double>(value) >= least && static_cast<double>(value) <= most;
  };
  require(std::all_of(values.begin(), values.end(), within), "the state's ", name, " is out of range");
}

// Reads an entry whose values lie in [least, most]. Counts stay far enough from overflow to be summed.
struct Reader {
  static constexpr double kMostCount = 1e12;
  const State& state;

  template <class V>
  V scalar(const char* name, double least = 0, double most = kMostCount) const {
    const V value = state.scalar<V>(name);
    require_within<V>({value}, least, most, name);
    return value;
  }
  template <class V>
  std::vector<V> vector(const char* name, Index size, double least = 0, double most = kMostCount) const {
    std::vector<V> values = state.vector<V>(name, size);
    require_within(values, least, most, name);
    return values;
  }
  template <class V>
  Matrix<V> matrix(const char* name, Index rows, Index cols, double least = 0,
                   double most = kMostCount) const {
    Matrix<V> values = state.matrix<V>(name, rows, cols);
    require_within(values.values, least, most, name);
    return values;
  }
  template <class V>
  Matrix<V> unit_matrix(const char* name, Index rows, Index cols) const {
    return matrix<V>(name, rows, cols, -1.001, 1.001);
  }
};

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

WinCounts read_wins(const Reader& read, Index n_classes, Index n_cells) {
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

template <class T>
State layer_state(const Layer<T>& layer) {
  State state;
  state.put_matrix("bottom_up", layer.bottom_up.contiguous());
  state.put_scalar<std::int64_t>("used", layer.bottom_up.used());
  state.put_vector("ages", layer.ages);
  state.put_vector("sites", layer.sites);
  state.put_matrix("win_table", win_table(layer.wins, layer.grid.cells()));
  state.put_matrix("updates", layer.updates);
  state.put_matrix("top_down", layer.top_down);
  state.put_vector("owners", layer.owners);
  state.put_matrix("exemplars", layer.exemplars.contiguous());
  state.put_scalar("spread", layer.spread);
  state.put_scalar("n_spreads", layer.n_spreads);
  return state;
}

// `layer` is empty, and has the shapes that the state must have.
template <class T>
void restore_layer(Layer<T>& layer, const State& state, const Network<T>& network) {
  const Reader read{state};
  const Index cells = layer.grid.cells();
  const Index width = layer.bottom_up.width();
  const auto used = read.scalar<std::int64_t>("used", 0, static_cast<double>(cells));
  layer.bottom_up =
      CellWeights<T>(AlignedRows<T>(read.unit_matrix<T>("bottom_up", cells, width).view()), used);
  layer.ages = read.vector<std::int64_t>("ages", cells);
  layer.wins = read_wins(read, network.n_classes(), cells);
  layer.updates = read.matrix<std::int64_t>("updates", layer.updates.rows, layer.updates.cols);
  layer.top_down = read.unit_matrix<T>("top_down", layer.top_down.rows, layer.top_down.cols);
  if (!network.contrastive()) return;

  const std::vector<Cell> all_sites = std::exchange(layer.sites, state.vector<Cell>("sites", cells));
  std::vector<Cell> sorted = layer.sites;
  std::sort(sorted.begin(), sorted.end());
  require(sorted == all_sites, "the state's sites do not cover the grid");
  layer.owners = read.vector<Cell>("owners", cells);
  require_within<Cell>({layer.owners.begin(), layer.owners.begin() + used}, 0,
                       static_cast<double>(network.n_classes() - 1), "owners");
  layer.exemplars = AlignedRows<T>(read.unit_matrix<T>("exemplars", cells, width).view());
  layer.spread = read.scalar<double>("spread", 1e-9, 3);
  layer.n_spreads = read.scalar<std::int64_t>("n_spreads");
}

// Makes sure that a damaged state cannot ask for much more memory than it takes itself.
template <class T>
void require_weights(const State& state, const std::vector<Grid>& grids, const Network<T>& network) {
  Index width = network.input_width();
  for (std::size_t i = 0; i < grids.size(); ++i) {
    const Index cells = grids[i].cells();
    state.tensor(join("layer", i, ".bottom_up"), element_type_of<T>(), {cells, width});
    if (!network.contrastive())
      state.tensor(join("layer", i, ".updates"), ElementType::kInt64, {network.n_classes(), cells});
    width = cells;
  }
}

}  // namespace

template <class T>
Network<T>::Network(Index n_features, BidirectionalOptions chosen, Grid default_grid)
    : options(std::move(chosen)), n_features(n_features), pretraining(!options.pretrain_grids.empty()) {
  options.validate();
  require(n_features > 0 && n_features < INT32_MAX, "n_features must be from 1 to 2^31 - 2, got ",
          n_features);
  enlargeable = contrastive() && options.grids.empty();
  if (options.grids.empty()) options.grids = {default_grid};
  require_room(options.grids, 0);
  if (contrastive()) input_map.centre.resize(n_features);
  first_samples.cols = n_features;
}

template <class T>
void Network<T>::reset_layers(const std::vector<Grid>& grids, Job& job) {
  layers.assign(grids.size(), {});
  Index width = input_width();
  for (Index i = 0; i < n_layers(); ++i) {
    Layer<T>& layer = layers[i];
    const Index cells = grids[i].cells();
    layer.grid = grids[i];
    layer.alpha = static_cast<T>(options.top_down[options.top_down.size() == 1 ? 0 : i]);
    layer.bottom_up = CellWeights<T>(AlignedRows<T>(cells, width, job), 0);
    layer.ages.resize(cells);
    layer.sites.resize(cells);
    std::iota(layer.sites.begin(), layer.sites.end(), 0);
    layer.wins = WinCounts(cells);
    if (contrastive()) {
      layer.owners.resize(cells);
      layer.exemplars = AlignedRows<T>(cells, width, job);
    } else {
      layer.updates = Counts(n_classes(), cells);
      layer.top_down = Matrix<T>(i + 1 < n_layers() ? grids[i + 1].cells() : n_classes(), cells);
    }
    width = cells;
  }
}

template <class T>
void Network<T>::require_room(const std::vector<Grid>& grids, Index n_classes) const {
  for (const Grid grid : grids) {
    require(!contrastive() || enlargeable || n_classes <= grid.cells(), "grids: ", grid.rows, " x ",
            grid.cols, " cells cannot hold ", n_classes, " classes: fit again with larger grids");
  }
  require_memory(bytes_needed(*this, grids, 0), "a network with so many cells (grids)");
  require_memory(bytes_needed(*this, grids, n_classes),
                 "the paper's rule for so many classes and cells (grids)");
}

template <class T>
void Network<T>::extend_classes(Index n_classes) {
  if (n_classes <= this->n_classes()) return;
  class_counts.resize(n_classes);
  last_seen.resize(n_classes);
  if (contrastive()) return;
  for (Layer<T>& layer : layers) extend_rows(layer.updates, n_classes);
  extend_rows(layers.back().top_down, n_classes);
}

template <class T>
State Network<T>::state() const {
  State state;
  state.texts["model"] = kModelName;
  state.put_part("options", options.state());
  state.put_scalar<std::int64_t>("n_features", n_features);
  state.put_vector("centre", input_map.centre);
  state.put_scalar("height", input_map.height);
  state.put_scalar("pretraining", pretraining);
  state.put_scalar("enlargeable", enlargeable);
  state.put_scalar("n_seen", n_seen);
  state.put_vector("class_counts", class_counts);
  state.put_vector("last_seen", last_seen);
  state.put_scalar("power", calibration.power);
  state.put_scalar("curvature", calibration.curvature);
  state.put_matrix("first_samples", first_samples);
  state.put_vector("first_labels", first_labels);
  state.put_scalar("next_rehearsed", next_rehearsed);
  state.put_matrix("frozen_atoms", frozen_atoms);
  for (Index i = 0; i < n_layers(); ++i) state.put_part(join("layer", i), layer_state(layers[i]));
  return state;
}

template <class T>
Network<T> Network<T>::from_state(const State& state, Job& job) {
  require(state.text("model") == kModelName, "the state is not that of a ", kModelName);
  const Reader read{state};
  const auto n_features = read.scalar<std::int64_t>("n_features");
  Matrix<T> first_samples = state.matrix<T>("first_samples", State::kAny, n_features);
  Network network(n_features, BidirectionalOptions::from_state(state.part("options")));
  const BidirectionalOptions& options = network.options;

  network.input_map.centre = state.vector<T>("centre", network.contrastive() ? n_features : 0);
  network.input_map.height = read.scalar<T>("height", std::numeric_limits<T>::min(), HUGE_VAL);
  network.pretraining = network.pretraining && state.scalar<bool>("pretraining");
  // Files of version 0.1 lack this, and their grids are fixed.
  network.enlargeable = state.has("enlargeable") && state.scalar<bool>("enlargeable");
  const Grid first = options.grids[0];
  require(!network.enlargeable ||
              (network.contrastive() && options.grids.size() == 1 && first.rows == first.cols),
          "the state's grid is not a default one");
  network.n_seen = read.scalar<std::int64_t>("n_seen");
  network.class_counts = read.vector<std::int64_t>("class_counts", State::kAny);
  const Index n_classes = network.n_classes();
  network.last_seen = read.vector<std::int64_t>("last_seen", n_classes);
  network.calibration = {read.scalar<double>("power", 0.01, 100), read.scalar<double>("curvature")};
  network.first_labels =
      read.vector<std::int32_t>("first_labels", first_samples.rows, 0, static_cast<double>(n_classes - 1));
  require(first_samples.rows == 0 || first_samples.rows == network.n_seen,
          "the state's first_samples do not match n_seen");
  network.first_samples = std::move(first_samples);
  network.next_rehearsed = read.scalar<std::int64_t>("next_rehearsed");

  const std::vector<Grid>& grids = network.pretraining ? options.pretrain_grids : options.grids;
  require_weights(state, grids, network);
  network.require_room(options.grids, n_classes);
  network.reset_layers(grids, job);
  for (Index i = 0; i < network.n_layers(); ++i) {
    restore_layer(network.layers[i], state.part(join("layer", i)), network);
    require((network.layers[i].bottom_up.used() == 0) == (network.layers[0].bottom_up.used() == 0),
            "the state has an empty layer");
  }
  const Matrix<T>& frozen = network.frozen_atoms =
      read.unit_matrix<T>("frozen_atoms", State::kAny, State::kAny);
  require(frozen.rows == 0 || (frozen.rows == grids[0].cells() && frozen.cols >= n_features &&
                               frozen.cols <= n_features + n_classes),
          "the state's frozen_atoms have the wrong shape");
  network.layers[0].bottom_up.fit_screen(job);
  return network;
}

template struct Network<float>;
template struct Network<double>;

}  // namespace fewatoms::detail::bidirectional
