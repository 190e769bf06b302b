#include "networks/bidirectional/contrastive/network.hpp"

#include <cmath>
#include <limits>

#include "networks/bidirectional/ascent.hpp"
#include "networks/bidirectional/contrastive/rule.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

template <class T>
void add_votes(const ContrastiveNetwork<T>& network, const Matches<T>& voters, T* votes) {
  const ContrastiveLayer<T>& layer = network.layers.back();
  const double sharpness = layer.sharpness();
  double vote = 0;
  for (const Match<T>& voter : voters) {
    vote = std::exp(sharpness * (voter.cosine - voters[0].cosine));
    votes[layer.owners[voter.cell]] += static_cast<T>(vote);
  }
  // Cells that were not heard would have had less to say than the last voter, but not nothing.
  constexpr double kUnheard = 0.25;
  const double unheard = std::max(kUnheard * vote, 1e-9) / static_cast<double>(network.n_classes());
  const auto power = static_cast<T>(network.calibration.power);
  const T silent = std::pow(static_cast<T>(unheard), power);
  for (Index label = 0; label < network.n_classes(); ++label) {
    votes[label] = votes[label] > 0 ? std::pow(votes[label] + static_cast<T>(unheard), power) : silent;
  }
}

template <class T>
void restore_layer(ContrastiveLayer<T>& layer, const State& state, Index n_classes) {
  const StateReader read{state};
  layer.restore(read, n_classes);
  const Index cells = layer.grid.cells();
  const std::vector<Cell> all_sites = std::exchange(layer.sites, state.vector<Cell>("sites", cells));
  std::vector<Cell> sorted = layer.sites;
  std::sort(sorted.begin(), sorted.end());
  require(sorted == all_sites, "the state's sites do not cover the grid");
  layer.owners = read.vector<Cell>("owners", cells);
  require_within<Cell>({layer.owners.begin(), layer.owners.begin() + layer.bottom_up.used()}, 0,
                       static_cast<double>(n_classes - 1), "owners");
  layer.exemplars = AlignedRows<T>(read.unit_matrix<T>("exemplars", cells, layer.bottom_up.width()).view());
  layer.spread = read.scalar<double>("spread", 1e-9, 3);
  layer.n_spreads = read.scalar<std::int64_t>("n_spreads");
}

}  // namespace

template <class T>
ContrastiveNetwork<T>::ContrastiveNetwork(Index n_features, const BidirectionalOptions& chosen,
                                          Grid default_grid)
    : Network<T>(n_features, n_features + 1, chosen, default_grid),
      enlargeable(chosen.grids.empty()),
      first_samples(0, n_features) {
  input_map.centre.resize(n_features);
}

template <class T>
void ContrastiveNetwork<T>::reset_layers(Job& job) {
  layers.clear();
  Index width = this->input_width;
  for (const Grid grid : options.grids) {
    layers.push_back({{grid, width, this->alpha(layers.size()), job},
                      std::vector<Cell>(grid.cells()),
                      {grid.cells(), width, job}});
    width = grid.cells();
  }
}

template <class T>
void ContrastiveNetwork<T>::pass_up(Index depth, WinnerSearch<T>& search, Matches<T>& message) const {
  search.find(kVoters, message);
  make_message(layers[depth], message);
}

template <class T>
void ContrastiveNetwork<T>::weigh_classes(const Samples& X, Job& job, const EvidenceVisitor<T>& visit) const {
  for_each_match(*this, X, kVoters, n_layers() - 1, job,
                 [&](Index row, const Matches<T>& voters, double /*length*/) {
                   std::vector<T> votes(n_classes());
                   add_votes(*this, voters, votes.data());
                   visit(row, votes.data());
                 });
}

template <class T>
State ContrastiveNetwork<T>::state() const {
  State state = Network<T>::state();
  state.put_vector("centre", input_map.centre);
  state.put_scalar("height", input_map.height);
  state.put_scalar("enlargeable", enlargeable);
  state.put_vector("last_seen", last_seen);
  state.put_scalar("power", calibration.power);
  state.put_scalar("curvature", calibration.curvature);
  state.put_matrix("first_samples", first_samples);
  state.put_vector("first_labels", first_labels);
  state.put_scalar("next_rehearsed", next_rehearsed);
  for (Index i = 0; i < n_layers(); ++i) {
    State part;
    layers[i].put(part);
    part.put_vector("sites", layers[i].sites);
    part.put_vector("owners", layers[i].owners);
    part.put_matrix("exemplars", layers[i].exemplars.contiguous());
    part.put_scalar("spread", layers[i].spread);
    part.put_scalar("n_spreads", layers[i].n_spreads);
    state.put_part(join("layer", i), std::move(part));
  }
  return state;
}

template <class T>
void ContrastiveNetwork<T>::restore(const State& state, Job& job) {
  // Files of version 0.1 lack this, and their grids are fixed.
  enlargeable = state.has("enlargeable") && state.scalar<bool>("enlargeable");
  require(!enlargeable || (n_layers() == 1 && options.grids[0].rows == options.grids[0].cols),
          "the state's grid is not a default one");
  Network<T>::restore(state, job);
  const StateReader read{state};
  input_map = {state.vector<T>("centre", n_features),
               read.scalar<T>("height", std::numeric_limits<T>::min(), HUGE_VAL)};
  last_seen = read.vector<std::int64_t>("last_seen", n_classes());
  calibration = {read.scalar<double>("power", 0.01, 100), read.scalar<double>("curvature")};
  first_samples = state.matrix<T>("first_samples", State::kAny, n_features);
  first_labels =
      read.vector<std::int32_t>("first_labels", first_samples.rows, 0, static_cast<double>(n_classes() - 1));
  require(first_samples.rows == 0 || first_samples.rows == n_seen,
          "the state's first_samples do not match n_seen");
  next_rehearsed = read.scalar<std::int64_t>("next_rehearsed");
  for (Index i = 0; i < n_layers(); ++i) restore_layer(layers[i], state.part(join("layer", i)), n_classes());
  layers[0].bottom_up.fit_screen(job);
}

template struct ContrastiveNetwork<float>;
template struct ContrastiveNetwork<double>;

}  // namespace fewatoms::detail::bidirectional
