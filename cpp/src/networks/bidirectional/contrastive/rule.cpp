#include "networks/bidirectional/contrastive/rule.hpp"

#include <algorithm>
#include <cmath>

namespace fewatoms::detail::bidirectional {
namespace {

// Notes the sample's distance from its winner's exemplar, and says whether it is that exemplar.
template <class T>
bool measure_spread(ContrastiveLayer<T>& layer, double distance) {
  constexpr double kLeastWeight = 0.001;
  constexpr double kSame = sizeof(T) == 4 ? 1e-6 : 1e-9;
  if (distance < kSame) return true;
  // The first distances, between few cells, are too long; they fade faster than in a plain mean.
  const double weight = std::max(2 / static_cast<double>(++layer.n_spreads + 1), kLeastWeight);
  layer.spread += weight * (distance - layer.spread);
  return false;
}

}  // namespace

template <class T>
ContrastiveRule<T>::ContrastiveRule(ContrastiveNetwork<T>& network, Job& job)
    : network_(network), territories_(network.n_layers()) {
  for (const ContrastiveLayer<T>& layer : network.layers) searches_.emplace_back(layer.bottom_up, job);
}

template <class T>
void ContrastiveRule<T>::count(Cell label) {
  std::vector<std::int64_t>& seen = network_.last_seen;
  const bool continues = seen[label] == network_.n_seen;
  seen[label] = 0;
  const std::int64_t repeats = continues ? network_.n_seen - *std::max_element(seen.begin(), seen.end()) : 0;
  seen[label] = ++network_.n_seen;
  const double share =
      static_cast<double>(++network_.class_counts[label]) / static_cast<double>(network_.n_seen);
  network_.run_surprise = continues ? -static_cast<double>(repeats) * std::log(share) : 0;
}

template <class T>
double ContrastiveRule<T>::learn(Index row, Cell label, Pace pace, const Judge& judge) {
  searches_[0].select(row);
  if (pace.showing != Showing::kRehearsal) count(label);
  double loss_slope = 0;
  for (Index depth = 0; depth < network_.n_layers(); ++depth) {
    ContrastiveLayer<T>& layer = network_.layers[depth];
    WinnerSearch<T>& search = searches_[depth];
    if (depth > 0) {
      make_message(network_.layers[depth - 1], bout_.voters);
      search.load_sparse(bout_.voters);
    }
    find_sides(layer, search, label, bout_.own, bout_.rivals);
    bout_.open(layer, search.input(), pace.fresh());
    settle(depth, bout_, label, pace, judge);
    if (!bout_.moves.empty()) search.apply(bout_.moves, bout_.probe, layer.bottom_up);
    loss_slope = std::max(loss_slope, bout_.loss_slope);
  }
  return loss_slope;
}

template <class T>
void ContrastiveRule<T>::settle(Index depth, Bout<T>& bout, Cell label, Pace pace, const Judge& judge) {
  ContrastiveLayer<T>& layer = network_.layers[depth];
  const bool has_own = !bout.own.empty();
  const bool is_new = pace.fresh() && !(has_own && measure_spread(layer, bout.distance));
  if (judge && is_new && has_own && depth + 1 == network_.n_layers()) judge(bout.voters);

  const bool planned = bout.decided;
  if (!planned) bout.weigh(layer);
  const Cell recruited = !has_own || is_new ? recruit(depth, bout, label) : kNoCell;
  if (recruited >= 0) {
    bout.move_alone({recruited, 0, 1});
    const auto is_stale = [&](const Match<T>& match) { return match.cell == recruited; };
    bout.voters.erase(std::remove_if(bout.voters.begin(), bout.voters.end(), is_stale), bout.voters.end());
    bout.voters.insert(bout.voters.begin(), {recruited, 1, 1});
  } else if (!has_own) {
    bout.moves.clear();
    bout.loss_slope = 1;
    return;
  } else if (is_new && layer.ages[bout.own[0].cell] == 1) {
    // A cell becomes the mean of its first two samples, or one far from all rivals would stay a copy.
    bout.move_alone({bout.own[0].cell, 1, 1});
  } else if (bout.rivals.empty() ||
             (pace.fresh() && is_absent(network_, layer.owners[bout.rivals[0].cell]))) {
    // An absent class cannot answer, so a contest would overrun it. The winner averages its samples instead.
    bout.move_alone(
        tangent_move(bout.own[0], pace.rate / static_cast<double>(layer.ages[bout.own[0].cell] + 1)));
  } else if (!planned) {
    bout.decide(layer, pace.rate);
  }
  if (pace.showing == Showing::kRehearsal && recruited < 0) return;

  const Cell learner = recruited >= 0 ? recruited : bout.own[0].cell;
  // Samples near a boundary defend it best when they are rehearsed.
  if (recruited >= 0 || bout.struggling())
    std::copy_n(bout.input.values, layer.exemplars.cols(), layer.exemplars.row(learner));
  const Cell winner = bout.voters[0].cell;
  ++layer.ages[learner];
  layer.wins.add(label, winner);
  if (layer.alpha == 0 && layer.wins(label, winner) > layer.wins(layer.owners[winner], winner)) {
    layer.owners[winner] = label;
  }
}

template <class T>
Cell ContrastiveRule<T>::recruit(Index depth, const Bout<T>& bout, Cell label) {
  ContrastiveLayer<T>& layer = network_.layers[depth];
  if (layer.bottom_up.full() && !(layer.alpha > 0 && bout.struggling())) return kNoCell;
  if (!territories_[depth]) territories_[depth].emplace(layer, network_.n_classes());
  return territories_[depth]->recruit(label, bout.own.empty() ? kNoCell : bout.own[0].cell);
}

template class ContrastiveRule<float>;
template class ContrastiveRule<double>;

}  // namespace fewatoms::detail::bidirectional
