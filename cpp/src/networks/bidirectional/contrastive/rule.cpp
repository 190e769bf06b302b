#include "networks/bidirectional/contrastive/rule.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "networks/bidirectional/contrastive/territories.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

// Chosen on validation splits of images and of small tables. None depends on the data's units.
constexpr double kMargin = 0.5;       // The lead, in log votes, that a sample's class aims for...
constexpr double kShift = 0.17;       // ...even if the sample lay this many √spread nearer its rivals.
constexpr double kSafeLead = 2;       // With less, a sample is near a boundary.
constexpr double kStep = 2;           // Times α: the share of the way to a sample that a young cell may move.
constexpr double kMaturity = 25;      // The age from which steps shrink.
constexpr double kAveraging = 0.1;    // The winner's pull toward its samples, relative to a running mean.
constexpr double kLeastStep = 0.003;  // Smaller moves are not worth their time.
constexpr double kFairShare = 0.8;    // Of an equal share of the cells: what any class may claim.
constexpr double kAbsentGaps = 10;    // Missed turns that make a class absent.
constexpr Index kRehearsed = 24;      // Exemplars per absent class in one rehearsal...
constexpr Index kMostRehearsed = 96;  // ...and in all.

// The log of the summed votes of `matches`, of which there is at least one.
template <class T>
double log_votes(const Matches<T>& matches, double sharpness) {
  const auto weaker = [](const Match<T>& a, const Match<T>& b) { return a.cosine < b.cosine; };
  const double best = std::max_element(matches.begin(), matches.end(), weaker)->cosine;
  double sum = 0;
  for (const Match<T>& match : matches) sum += std::exp(sharpness * (match.cosine - best));
  return sharpness * best + std::log(sum);
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

// One online Newton step on the log loss of a sample whose class trails by `deficit` in log votes.
void calibrate(Calibration& calibration, double deficit) {
  constexpr double kPriorCurvature = 2;
  constexpr double kMemory = 0.9998;
  constexpr double kLeastPower = 0.1;
  constexpr double kMostPower = 3;
  constexpr double kOutlier = 8;
  deficit = std::clamp(deficit, -kOutlier, kOutlier);
  const double wrong = logistic(calibration.power * deficit);
  calibration.curvature = kMemory * calibration.curvature + deficit * deficit * wrong * (1 - wrong);
  const double step = deficit * wrong / (kPriorCurvature + calibration.curvature);
  calibration.power = std::clamp(calibration.power - step, kLeastPower, kMostPower);
}

// A class is absent once it has missed many of its usual turns.
template <class T>
bool is_absent(const ContrastiveNetwork<T>& network, Index label) {
  const auto count = static_cast<double>(network.class_counts[label]);
  const auto last = static_cast<double>(network.last_seen[label]);
  return (static_cast<double>(network.n_seen) - last) * count > kAbsentGaps * last;
}

template <class T>
Move<T> tangent_move(const Match<T>& match, double step) {
  return {match.cell, static_cast<T>(1 - step * match.cosine), static_cast<T>(step)};
}

}  // namespace

template <class T>
void make_message(const ContrastiveLayer<T>& layer, Matches<T>& matches) {
  const double sharpness = layer.sharpness();
  const double total = log_votes(matches, sharpness);
  for (Match<T>& match : matches)
    match.response = static_cast<T>(std::exp((sharpness * match.cosine - total) / 2));
}

template <class T>
ContrastiveRule<T>::ContrastiveRule(ContrastiveNetwork<T>& network, Job& job) : network_(network) {
  for (const ContrastiveLayer<T>& layer : network.layers) searches_.emplace_back(layer.bottom_up, job);
}

template <class T>
void ContrastiveRule<T>::learn(MatrixView<const T> inputs, const std::int32_t* labels, Pace pace) {
  searches_[0].load(inputs);
  loss_slopes_.assign(inputs.rows, 0);
  for (Index i = 0; i < inputs.rows; ++i) {
    searches_[0].select(i);
    if (!rehearsing_) {
      ++network_.class_counts[labels[i]];
      network_.last_seen[labels[i]] = ++network_.n_seen;
    }
    for (Index depth = 0; depth < network_.n_layers(); ++depth) {
      if (depth > 0) {
        make_message(network_.layers[depth - 1], message_);
        searches_[depth].load_sparse(message_);
      }
      loss_slopes_[i] = std::max(loss_slopes_[i], learn_layer(depth, labels[i], pace));
    }
  }
}

// Without top-down input no cell is a rival. The message is what the layer finds without the label.
template <class T>
void ContrastiveRule<T>::find_contenders(Index depth, Cell label) {
  const ContrastiveLayer<T>& layer = network_.layers[depth];
  rivals_.clear();
  if (layer.alpha == 0) {
    searches_[depth].find(kContenders, own_);
  } else {
    searches_[depth].find(kContenders, own_, {1, nullptr, layer.owners.data(), label, true});
    searches_[depth].find(kContenders, rivals_, {1, nullptr, layer.owners.data(), label, false});
  }
  message_.resize(own_.size() + rivals_.size());
  std::merge(own_.begin(), own_.end(), rivals_.begin(), rivals_.end(), message_.begin());
  message_.resize(std::min<std::size_t>(message_.size(), kVoters));
}

template <class T>
bool ContrastiveRule<T>::measure_spread(ContrastiveLayer<T>& layer, const T* input, Pace pace) {
  constexpr double kLeastWeight = 0.001;
  constexpr double kSame = sizeof(T) == 4 ? 1e-6 : 1e-9;
  if (own_.empty() || !pace.fresh) return false;
  const double distance =
      1 - with_winner_kernels<T>([&](auto kernels) {
        return kernels.dot(layer.exemplars.row(own_[0].cell), input, layer.exemplars.cols());
      });
  if (distance < kSame) return true;
  // The first distances, between few cells, are too long; they fade faster than in a plain mean.
  const double weight = std::max(2 / static_cast<double>(++layer.n_spreads + 1), kLeastWeight);
  layer.spread += weight * (distance - layer.spread);
  return false;
}

template <class T>
double ContrastiveRule<T>::learn_layer(Index depth, Cell label, Pace pace) {
  ContrastiveLayer<T>& layer = network_.layers[depth];
  const T* input = searches_[depth].input().values;
  find_contenders(depth, label);
  const bool known = measure_spread(layer, input, pace);

  double deficit = own_.empty() ? HUGE_VAL : -HUGE_VAL;
  if (!own_.empty() && !rivals_.empty()) {
    deficit = log_votes(rivals_, layer.sharpness()) - log_votes(own_, layer.sharpness());
    if (pace.fresh && !known && depth + 1 == network_.n_layers()) calibrate(network_.calibration, deficit);
  }
  const bool struggling = deficit > -kSafeLead;
  Probe<T> probe = searches_[depth].input();
  const bool may_recruit = own_.empty() || (pace.fresh && !known);
  const Cell recruited = may_recruit ? recruit(layer, label, struggling) : -1;
  double loss_slope = 1;
  if (recruited >= 0) {
    moves_.assign(1, {recruited, 0, 1});
    const auto is_stale = [&](const Match<T>& match) { return match.cell == recruited; };
    message_.erase(std::remove_if(message_.begin(), message_.end(), is_stale), message_.end());
    message_.insert(message_.begin(), {recruited, 1, 1});
  } else if (own_.empty()) {
    return loss_slope;
  } else {
    if (!rivals_.empty()) loss_slope = contest(layer, deficit, probe, pace);
    plan_moves(layer, rivals_.empty() ? 0 : loss_slope, pace);
  }
  searches_[depth].apply(moves_, probe, layer.bottom_up);
  if (rehearsing_ && recruited < 0) return loss_slope;

  // Samples near a boundary defend it best when they are rehearsed.
  if (recruited >= 0 || struggling) {
    std::copy_n(input, layer.exemplars.cols(), layer.exemplars.row(moves_[0].cell));
  }
  const Cell winner = message_[0].cell;
  ++layer.ages[moves_[0].cell];
  layer.wins.add(label, winner);
  if (layer.alpha == 0 && layer.wins(label, winner) > layer.wins(layer.owners[winner], winner)) {
    layer.owners[winner] = label;
  }
  return loss_slope;
}

template <class T>
double ContrastiveRule<T>::contest(const ContrastiveLayer<T>& layer, double deficit, Probe<T>& probe,
                                   Pace pace) {
  // An absent class has few samples to answer with, so no margin is claimed from it.
  if (pace.fresh && is_absent(network_, layer.owners[rivals_[0].cell])) return logistic(deficit);
  const double sharpness = layer.sharpness();
  std::array<Cell, 2 * kContenders> cells{};
  std::array<T, 2 * kContenders> values{};
  Index count = 0;
  for_each_contender(sharpness, [&](const Match<T>& match, double share) {
    cells[count] = match.cell;
    values[count++] = static_cast<T>(-share);
  });
  const auto distance = static_cast<T>(kShift * std::sqrt(layer.spread));
  probe = layer.bottom_up.shifted(probe, cells.data(), values.data(), count, distance, shifted_memory_);
  layer.bottom_up.cosines(cells.data(), count, probe.values, values.data());
  const T* cosine = values.data();
  for (Matches<T>* side : {&own_, &rivals_}) {
    for (Match<T>& match : *side) match.cosine = *cosine++;
  }
  return logistic(log_votes(rivals_, sharpness) - log_votes(own_, sharpness) + kMargin);
}

template <class T>
template <class Visit>
void ContrastiveRule<T>::for_each_contender(double sharpness, const Visit& visit) const {
  for (const Matches<T>* side : {&own_, &rivals_}) {
    const double total = side->empty() ? 0 : log_votes(*side, sharpness);
    const double sign = side == &own_ ? 1 : -1;
    for (const Match<T>& match : *side) visit(match, sign * std::exp(sharpness * match.cosine - total));
  }
}

// The winner comes first. It also averages its samples, which keeps it among them.
template <class T>
void ContrastiveRule<T>::plan_moves(const ContrastiveLayer<T>& layer, double loss_slope, Pace pace) {
  moves_.clear();
  for_each_contender(layer.sharpness(), [&](const Match<T>& match, double share) {
    const auto age = static_cast<double>(layer.ages[match.cell]);
    double step = kStep * layer.alpha * loss_slope * share / std::sqrt(1 + age / kMaturity);
    const bool wins = moves_.empty();
    if (wins) step += (layer.alpha == 0 ? 1 : kAveraging) / (age + 1);
    step *= pace.rate;
    if (wins || std::abs(step) >= kLeastStep) moves_.push_back(tangent_move(match, step));
  });
}

template <class T>
Cell ContrastiveRule<T>::recruit(ContrastiveLayer<T>& layer, Cell label, bool struggling) {
  const bool full = layer.bottom_up.full();
  const bool labelled = layer.alpha > 0;
  if (full && !(labelled && struggling)) return -1;
  const Index used = layer.bottom_up.used();

  // On a full grid, a class well below an equal share takes cells from the classes above it.
  std::vector<bool> donors;
  if (full) {
    std::vector<Index> sizes(network_.n_classes());
    for (const Cell owner : layer.owners) ++sizes[owner];
    const auto n_others = std::count_if(sizes.begin(), sizes.end(), [](Index size) { return size > 0; }) -
                          (sizes[label] > 0 ? 1 : 0);
    const double share = static_cast<double>(used) / static_cast<double>(n_others + 1);
    if (sizes[label] > 0 && static_cast<double>(sizes[label] + 1) > kFairShare * share) return -1;
    for (const Index size : sizes) donors.push_back(static_cast<double>(size) > std::max(share, 1.0));
  }

  std::vector<Cell> holders(layer.sites.size(), kVacant);
  std::vector<Cell> cell_at(layer.sites.size());
  for (Cell cell = 0; cell < layer.grid.cells(); ++cell) {
    cell_at[layer.sites[cell]] = cell;
    if (cell < used) holders[layer.sites[cell]] = labelled ? layer.owners[cell] : 0;
  }
  const Cell near = own_.empty() ? kVacant : layer.sites[own_[0].cell];
  const Cell resident = cell_at[choose_site(layer.grid, holders, labelled ? label : 0, near, donors)];

  // The donor gives up its least useful cell, wherever that is, and the site's resident moves there.
  Cell cell = full ? resident : static_cast<Cell>(used);
  if (full) {
    const Cell donor = layer.owners[resident];
    for (Cell other = 0; other < used; ++other) {
      if (layer.owners[other] == donor && layer.ages[other] < layer.ages[cell]) cell = other;
    }
  }
  std::swap(layer.sites[cell], layer.sites[resident]);
  layer.owners[cell] = label;
  layer.ages[cell] = 0;
  layer.wins.forget(cell);
  return cell;
}

template <class T>
void ContrastiveRule<T>::rehearse() {
  std::vector<bool> absent(network_.n_classes());
  for (Index label = 0; label < network_.n_classes(); ++label) absent[label] = is_absent(network_, label);
  const Index n_absent = std::count(absent.begin(), absent.end(), true);
  const ContrastiveLayer<T>& layer = network_.layers[0];
  if (n_absent == 0 || layer.alpha == 0) return;

  const Index used = layer.bottom_up.used();
  const Index wanted = std::min(kMostRehearsed, kRehearsed * n_absent);
  Matrix<T> inputs(wanted, layer.exemplars.cols());
  std::vector<std::int32_t> labels;
  for (Index tried = 0; tried < used && static_cast<Index>(labels.size()) < wanted; ++tried) {
    const Index cell = network_.next_rehearsed % used;
    network_.next_rehearsed = cell + 1;
    if (!absent[layer.owners[cell]]) continue;
    std::copy_n(layer.exemplars.row(cell), inputs.cols, inputs.row(labels.size()));
    labels.push_back(layer.owners[cell]);
  }
  rehearsing_ = true;
  const auto count = static_cast<Index>(labels.size());
  const Index block = WinnerSearch<T>::block_rows(layer.bottom_up);
  for (Index first = 0; first < count; first += block) {
    learn(inputs.view().middle_rows(first, std::min(block, count - first)), &labels[first], {1, false});
  }
  rehearsing_ = false;
}

template void make_message(const ContrastiveLayer<float>&, Matches<float>&);
template void make_message(const ContrastiveLayer<double>&, Matches<double>&);
template class ContrastiveRule<float>;
template class ContrastiveRule<double>;

}  // namespace fewatoms::detail::bidirectional
