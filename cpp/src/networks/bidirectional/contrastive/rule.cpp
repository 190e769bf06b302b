#include "networks/bidirectional/contrastive/rule.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace fewatoms::detail::bidirectional {
namespace {

// Chosen on validation splits of images and of small tables. None depends on the data's units.
constexpr double kMargin = 0.5;       // The lead, in log votes, that a sample's class aims for...
constexpr double kShift = 0.2;        // ...even if the sample lay this many √spread nearer its rivals.
constexpr double kSafeLead = 2;       // With less, a sample is near a boundary.
constexpr double kStep = 2.5;         // Times α: the share of the way to a sample that a young cell may move.
constexpr double kMaturity = 25;      // The age from which steps shrink.
constexpr double kLeastSlope = 0.02;  // A cell on which the loss depends less is not worth moving.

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
ContrastiveRule<T>::ContrastiveRule(ContrastiveNetwork<T>& network, Job& job)
    : network_(network), territories_(network.n_layers()) {
  for (const ContrastiveLayer<T>& layer : network.layers) searches_.emplace_back(layer.bottom_up, job);
}

template <class T>
double ContrastiveRule<T>::learn(Index row, Cell label, Pace pace,
                                 const std::function<void(const Matches<T>&)>& judge) {
  searches_[0].select(row);
  if (pace.showing != Showing::kRehearsal) {
    ++network_.class_counts[label];
    network_.last_seen[label] = ++network_.n_seen;
  }
  double loss_slope = 0;
  for (Index depth = 0; depth < network_.n_layers(); ++depth) {
    if (depth > 0) {
      make_message(network_.layers[depth - 1], message_);
      searches_[depth].load_sparse(message_);
    }
    loss_slope = std::max(loss_slope, learn_layer(depth, label, pace, judge));
  }
  return loss_slope;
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
  if (own_.empty() || !pace.fresh()) return false;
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
double ContrastiveRule<T>::learn_layer(Index depth, Cell label, Pace pace,
                                       const std::function<void(const Matches<T>&)>& judge) {
  ContrastiveLayer<T>& layer = network_.layers[depth];
  const T* input = searches_[depth].input().values;
  find_contenders(depth, label);
  const bool known = measure_spread(layer, input, pace);

  if (judge && !known && !own_.empty() && depth + 1 == network_.n_layers()) judge(message_);

  double deficit = own_.empty() ? HUGE_VAL : -HUGE_VAL;
  if (!own_.empty() && !rivals_.empty()) {
    deficit = log_votes(rivals_, layer.sharpness()) - log_votes(own_, layer.sharpness());
  }
  const bool struggling = deficit > -kSafeLead;
  Probe<T> probe = searches_[depth].input();
  const bool may_recruit = own_.empty() || (pace.fresh() && !known);
  const Cell recruited = may_recruit ? recruit(depth, label, struggling) : kNoCell;
  double loss_slope = 1;
  if (recruited >= 0) {
    moves_.assign(1, {recruited, 0, 1});
    const auto is_stale = [&](const Match<T>& match) { return match.cell == recruited; };
    message_.erase(std::remove_if(message_.begin(), message_.end(), is_stale), message_.end());
    message_.insert(message_.begin(), {recruited, 1, 1});
  } else if (own_.empty()) {
    return loss_slope;
  } else if (rivals_.empty() || (pace.fresh() && is_absent(network_, layer.owners[rivals_[0].cell]))) {
    // An absent class cannot answer, so a contest would overrun it. The winner averages its samples instead.
    moves_.assign(1, tangent_move(own_[0], pace.rate / static_cast<double>(layer.ages[own_[0].cell] + 1)));
  } else {
    loss_slope = contest(layer, deficit, probe);
    plan_moves(layer, loss_slope, pace.rate);
  }
  if (!moves_.empty()) searches_[depth].apply(moves_, probe, layer.bottom_up);
  if (pace.showing == Showing::kRehearsal && recruited < 0) return loss_slope;

  const Cell learner = recruited >= 0 ? recruited : own_[0].cell;
  // Samples near a boundary defend it best when they are rehearsed.
  if (recruited >= 0 || struggling) {
    std::copy_n(input, layer.exemplars.cols(), layer.exemplars.row(learner));
  }
  const Cell winner = message_[0].cell;
  ++layer.ages[learner];
  layer.wins.add(label, winner);
  if (layer.alpha == 0 && layer.wins(label, winner) > layer.wins(layer.owners[winner], winner)) {
    layer.owners[winner] = label;
  }
  return loss_slope;
}

template <class T>
double ContrastiveRule<T>::contest(const ContrastiveLayer<T>& layer, double deficit, Probe<T>& probe) {
  // Where classes overlap, shifting the samples on the wrong side too would draw rival cells onto one spot.
  if (deficit > 0) return logistic(deficit + kMargin);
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

// Pulls and pushes are kept or dropped by one test, which ignores the rate. Otherwise the small steps of old
// cells would not add up to the gradient, and more samples would make the layer worse.
template <class T>
void ContrastiveRule<T>::plan_moves(const ContrastiveLayer<T>& layer, double loss_slope, double rate) {
  moves_.clear();
  for_each_contender(layer.sharpness(), [&](const Match<T>& match, double share) {
    const double size = std::abs(loss_slope * share);
    if (size <= kLeastSlope) return;
    // Small moves fade in, so that rounding cannot turn one on or off.
    const double slope = std::copysign(std::min(size, 2 * (size - kLeastSlope)), share);
    const auto age = static_cast<double>(layer.ages[match.cell]);
    moves_.push_back(
        tangent_move(match, rate * kStep * layer.alpha * slope / std::sqrt(1 + age / kMaturity)));
  });
}

template <class T>
Cell ContrastiveRule<T>::recruit(Index depth, Cell label, bool struggling) {
  ContrastiveLayer<T>& layer = network_.layers[depth];
  if (layer.bottom_up.full() && !(layer.alpha > 0 && struggling)) return kNoCell;
  if (!territories_[depth]) territories_[depth].emplace(layer, network_.n_classes());
  return territories_[depth]->recruit(label, own_.empty() ? kNoCell : own_[0].cell);
}

template void make_message(const ContrastiveLayer<float>&, Matches<float>&);
template void make_message(const ContrastiveLayer<double>&, Matches<double>&);
template class ContrastiveRule<float>;
template class ContrastiveRule<double>;

}  // namespace fewatoms::detail::bidirectional
