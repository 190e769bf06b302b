#include "networks/bidirectional/contrastive/network.hpp"

#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "networks/bidirectional/ascent.hpp"
#include "networks/bidirectional/contrastive/rule.hpp"
#include "networks/bidirectional/contrastive/stand_ins.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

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

// Files up to version 0.2 have no gains and no planes, and keep samples only while their stream is young.
template <class T>
void restore_released(ContrastiveNetwork<T>& network, const StateReader& read) {
  network.calibration = {{read.scalar<double>("power", 0.01, Calibration::kMostSay), 0},
                         {read.scalar<double>("curvature")}};
  network.least_unheard = 1e-9;
  const std::vector<T> centre = read.state.vector<T>("centre", network.n_features);
  network.input_map.centre.assign(centre.begin(), centre.end());
  Reservoir<T>& reservoir = network.reservoir;
  reservoir.samples = read.state.matrix<T>("first_samples", State::kAny, network.n_features);
  reservoir.labels = read.vector<Cell>("first_labels", reservoir.samples.rows, 0,
                                       static_cast<double>(network.n_classes() - 1));
  reservoir.arrivals.resize(reservoir.samples.rows);
  network.settling = reservoir.samples.rows == network.n_seen;
  const ContrastiveLayer<T>& first = network.layers[0];
  Matrix<T> sample(1, network.n_features);
  for (Index cell = 0; !network.settling && cell < first.bottom_up.used(); ++cell) {
    network.from_unit(first.exemplars.row(cell), sample.row(0));
    reservoir.offer(sample, 0, first.owners[cell]);
  }
  reservoir.arrivals.assign(reservoir.samples.rows, 0);
  reservoir.n_offered = network.n_seen;
  while (network.next_refit <= (network.settling ? 1 : 2) * network.n_seen) network.next_refit *= 2;
}

template <class T>
void restore_current(ContrastiveNetwork<T>& network, const StateReader& read) {
  constexpr double kAny = StateReader::kMostCount;
  const Index n_classes = network.n_classes();
  network.input_map.centre = read.state.vector<double>("centre", network.n_features);
  network.input_map.gains =
      read.vector<T>("gains", network.n_features, std::numeric_limits<T>::min(), HUGE_VAL);
  InputMap<T>& map = network.input_map;
  map.nuisance.axes = read.unit_matrix<T>("axes", State::kAny, network.n_features);
  require(map.nuisance.axes.rows <= Nuisance<T>::kMostAxes, "the state has too many axes");
  map.nuisance.factors =
      read.vector<T>("axis_factors", map.nuisance.axes.rows, Nuisance<T>::kLeastFactor / 2, 1);
  map.relevance = read.vector<T>("relevance", network.n_features, 1e-3, 1e3);
  network.planes.weights = read.matrix<T>("planes", n_classes, network.input_width + 1, -kAny, kAny);
  network.planes.ages = read.vector<std::int64_t>("plane_ages", n_classes);
  std::copy_n(read.vector<double>("say", 2, 0, Calibration::kMostSay).begin(), 2,
              network.calibration.say.begin());
  std::copy_n(read.vector<double>("curvature", 3, -kAny * kAny * kAny, kAny * kAny * kAny).begin(), 3,
              network.calibration.curvature.begin());
  network.least_unheard = read.scalar<double>("least_unheard", 1e-9, 1);
  Reservoir<T>& reservoir = network.reservoir;
  reservoir.samples = read.state.matrix<T>("kept_samples", State::kAny, network.n_features);
  reservoir.labels =
      read.vector<Cell>("kept_labels", reservoir.samples.rows, 0, static_cast<double>(n_classes - 1));
  reservoir.arrivals = read.vector<std::int64_t>("kept_arrivals", reservoir.samples.rows);
  reservoir.n_offered = read.scalar<std::int64_t>("n_offered");
  network.next_refit =
      read.scalar<std::int64_t>("next_refit", static_cast<double>(reservoir.n_offered + 1), 8 * kAny);
  network.settling = read.state.scalar<bool>("settling");
  network.drifting = read.state.scalar<bool>("drifting");
  network.run_surprise = read.scalar<double>("run_surprise");
  network.next_recalled = read.scalar<std::int64_t>("next_recalled");
}

}  // namespace

// A sample takes a random place, and what was there moves to the end if there is room.
template <class T>
void Reservoir<T>::offer(const Samples& X, Index row, Cell label) {
  const bool has_room = samples.rows < capacity();
  Random random{static_cast<std::uint64_t>(n_offered++)};
  const Index place = random.below(has_room ? samples.rows + 1 : n_offered);
  if (has_room) {
    samples.values.resize(++samples.rows * samples.cols);
    labels.resize(samples.rows);
    arrivals.resize(samples.rows);
    if (place + 1 < samples.rows)
      std::copy_n(samples.row(place), samples.cols, samples.row(samples.rows - 1));
    labels.back() = labels[place];
    arrivals.back() = arrivals[place];
  }
  if (place >= samples.rows) return;
  read_rows(X, row, samples.view().middle_rows(place, 1), "X");
  labels[place] = label;
  arrivals[place] = n_offered;
}

// A feature's products with the times sum to about their own length if the order is chance.
template <class T>
bool Reservoir<T>::drifts() const {
  constexpr double kBeyondChance = 5;
  std::map<Cell, std::pair<double, double>> sums_and_counts;
  std::vector<double> means(samples.cols);
  for (Index i = 0; i < samples.rows; ++i) {
    sums_and_counts[labels[i]].first += static_cast<double>(arrivals[i]);
    sums_and_counts[labels[i]].second += 1;
    for (Index j = 0; j < samples.cols; ++j) means[j] += samples(i, j) / static_cast<double>(samples.rows);
  }
  std::vector<double> sums(samples.cols);
  std::vector<double> lengths(samples.cols);
  for (Index i = 0; i < samples.rows; ++i) {
    const auto [sum, count] = sums_and_counts[labels[i]];
    const double time = (static_cast<double>(arrivals[i]) - sum / count) / static_cast<double>(n_offered);
    for (Index j = 0; j < samples.cols; ++j) {
      const double product = time * (samples(i, j) - means[j]);
      sums[j] += product;
      lengths[j] = std::hypot(lengths[j], product);  // Squares could overflow or vanish.
    }
  }
  return !std::equal(sums.begin(), sums.end(), lengths.begin(),
                     [](double sum, double length) { return std::abs(sum) <= kBeyondChance * length; });
}

template <class T>
ContrastiveNetwork<T>::ContrastiveNetwork(Index n_features, const BidirectionalOptions& chosen,
                                          Grid default_grid)
    : Network<T>(n_features, n_features + 1, chosen, default_grid),
      input_map(n_features),
      enlargeable(chosen.grids.empty()) {
  planes.weights.cols = n_features + 2;
  reservoir.samples.cols = n_features;
}

template <class T>
void ContrastiveNetwork<T>::start_over(Job& job) {
  const Index count = n_classes();
  reset_layers(job);
  extend_classes(0);
  extend_classes(count);
  n_seen = this->next_screen_fit = next_rehearsed = next_recalled = 0;
  run_surprise = 0;
  calibration = {};
}

template <class T>
void ContrastiveNetwork<T>::forget_samples(Job& job) {
  ContrastiveLayer<T>& first = layers[0];
  const MatrixView<T> exemplars = first.exemplars.view().middle_rows(0, first.bottom_up.used());
  blend_with_neighbours<T>(exemplars, exemplars, first.owners.data(), job);
  for (Index cell = 0; cell < exemplars.rows; ++cell) normalize(exemplars.row(cell), exemplars.cols);

  Matrix<T> units(reservoir.samples.rows, this->input_width);
  read_rows(reservoir.samples, 0, units.view().middle_cols(0, n_features), "X");
  to_unit(units.view(), std::vector<double>(units.rows).data());
  blend_with_neighbours<T>(reservoir.samples.view(), units.view(), reservoir.labels.data(), job);
  reservoir.arrivals.assign(units.rows, 0);
  settling = false;  // Stand-ins are too poor to learn afresh from.
}

template <class T>
std::vector<Cell> ContrastiveNetwork<T>::met_classes() const {
  std::vector<Cell> met;
  for (Cell label = 0; label < n_classes(); ++label) {
    if (this->class_counts[label] > 0) met.push_back(label);
  }
  return met;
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
void ContrastiveNetwork<T>::gather_evidence(const Matches<T>& voters, const T* input,
                                            const std::vector<Cell>& classes, bool scored,
                                            std::vector<Evidence>& evidence) const {
  const ContrastiveLayer<T>& top = layers.back();
  std::array<double, kVoters> votes{};
  for (std::size_t k = 0; k < voters.size(); ++k)
    votes[k] = std::exp(top.sharpness() * (voters[k].cosine - voters[0].cosine));
  // Cells that were not heard would have had less to say than the last voter, but not nothing.
  constexpr double kUnheard = 0.25;
  const double unheard =
      std::max(kUnheard * votes[voters.size() - 1], least_unheard) / static_cast<double>(classes.size());
  const double silent = std::log(unheard);
  evidence.clear();
  for (const Cell label : classes) {
    double sum = 0;
    for (std::size_t k = 0; k < voters.size(); ++k) sum += top.owners[voters[k].cell] == label ? votes[k] : 0;
    evidence.push_back({sum > 0 ? std::log(sum + unheard) : silent, scored ? planes.score(label, input) : 0});
  }
}

template <class T>
void ContrastiveNetwork<T>::weigh_classes(const Samples& X, Job& job, const EvidenceVisitor<T>& visit) const {
  constexpr double kLeastLogit = -60;  // Keeps the logs of the probabilities finite.
  const bool scored = calibration.say[1] > 0;
  std::vector<Cell> classes(n_classes());
  std::iota(classes.begin(), classes.end(), 0);
  if (scored) classes = met_classes();  // The others have no plane.
  for_each_match(
      *this, X, kVoters, n_layers() - 1, job, [&](Index row, const Matches<T>& voters, Input<T> input) {
        std::vector<Evidence> evidence;
        evidence.reserve(classes.size());
        gather_evidence(voters, input.unit, classes, scored, evidence);
        double best = -HUGE_VAL;
        for (const Evidence& each : evidence) best = std::max(best, calibration.logit(each));
        std::vector<T> odds(n_classes(), static_cast<T>(std::exp(kLeastLogit)));
        for (std::size_t k = 0; k < classes.size(); ++k)
          odds[classes[k]] =
              static_cast<T>(std::exp(std::max(calibration.logit(evidence[k]) - best, kLeastLogit)));
        visit(row, odds.data());
      });
}

template <class T>
State ContrastiveNetwork<T>::state() const {
  State state = Network<T>::state();
  state.put_vector("centre", input_map.centre);
  state.put_vector("gains", input_map.gains);
  state.put_matrix("axes", input_map.nuisance.axes);
  state.put_vector("axis_factors", input_map.nuisance.factors);
  state.put_vector("relevance", input_map.relevance);
  state.put_scalar("height", input_map.height);
  state.put_scalar("enlargeable", enlargeable);
  state.put_vector("last_seen", last_seen);
  state.put_scalar("run_surprise", run_surprise);
  state.put_matrix("planes", planes.weights);
  state.put_vector("plane_ages", planes.ages);
  state.put("say", calibration.say.data(), {2});
  state.put("curvature", calibration.curvature.data(), {3});
  state.put_scalar("least_unheard", least_unheard);
  state.put_matrix("kept_samples", reservoir.samples);
  state.put_vector("kept_labels", reservoir.labels);
  state.put_vector("kept_arrivals", reservoir.arrivals);
  state.put_scalar("n_offered", reservoir.n_offered);
  state.put_scalar("next_refit", next_refit);
  state.put_scalar("settling", settling);
  state.put_scalar("drifting", drifting);
  state.put_scalar("next_rehearsed", next_rehearsed);
  state.put_scalar("next_recalled", next_recalled);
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
  input_map.height = read.scalar<T>("height", std::numeric_limits<T>::min(), HUGE_VAL);
  last_seen = read.vector<std::int64_t>("last_seen", n_classes());
  next_rehearsed = read.scalar<std::int64_t>("next_rehearsed");
  for (Index i = 0; i < n_layers(); ++i) restore_layer(layers[i], state.part(join("layer", i)), n_classes());
  if (state.has("planes")) {
    restore_current(*this, read);
  } else {
    require_memory(static_cast<double>(n_classes()) * static_cast<double>(n_features) * sizeof(T),
                   "the state's classes");
    planes.extend(n_classes());
    restore_released(*this, read);
  }
  layers[0].bottom_up.fit_screen(job);
}

template struct Reservoir<float>;
template struct Reservoir<double>;
template struct ContrastiveNetwork<float>;
template struct ContrastiveNetwork<double>;

}  // namespace fewatoms::detail::bidirectional
