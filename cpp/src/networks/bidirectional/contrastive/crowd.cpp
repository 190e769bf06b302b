#include "networks/bidirectional/contrastive/crowd.hpp"

#include <algorithm>
#include <cmath>

namespace fewatoms::detail::bidirectional {
namespace {

constexpr Index kGroupRows = 48;
constexpr Index kCellsPerGroup = 512;
constexpr Index kMostGroups = 8;

}  // namespace

template <class T>
bool Crowd<T>::suits(const ContrastiveNetwork<T>& network) {
  const ContrastiveLayer<T>& layer = network.layers[0];
  return network.n_layers() == 1 && layer.alpha > 0 && layer.bottom_up.full() &&
         layer.grid.cells() >= 2 * kCellsPerGroup;
}

template <class T>
Crowd<T>::Crowd(ContrastiveNetwork<T>& network, ContrastiveRule<T>& rule, Job& job)
    : network_(network), layer_(network.layers[0]), rule_(rule), job_(job) {
  const Index n_groups = std::min(layer_.grid.cells() / (2 * kCellsPerGroup) * 2, kMostGroups);
  for (Index i = 0; i < n_groups; ++i) groups_.push_back({{}, {layer_.bottom_up, job}});
  bouts_.resize(n_groups * kGroupRows);
}

template <class T>
void Crowd<T>::decide_all(const Samples& X, const Cell* y, RowOrder order, Pace pace) {
  CellWeights<T>& weights = layer_.bottom_up;
  if (!weights.has_screen()) {
    for (Group& group : groups_) group.search.retry_screen();
  }
  maintain_screen(network_, weights, rule_.first_search(), job_);
  const auto flops =
      static_cast<double>(order.count * weights.used()) * static_cast<double>(weights.width() + 64);
  job_.parallel_blocks(order.count, kGroupRows, flops, [&](Index first, Index size, int /*worker*/) {
    Group& group = groups_[first / kGroupRows];
    group.block.read(network_, X, y, order, first, size, job_);
    group.search.load(group.block.inputs);
    for (Index i = 0; i < size; ++i) {
      Bout<T>& bout = bouts_[first + i];
      group.search.select(i);
      find_sides(layer_, group.search, group.block.labels[i], bout.own, bout.rivals);
      bout.open(layer_, group.search.input(), pace.fresh());
      bout.weigh(layer_);
      bout.decide(layer_, pace.rate);
    }
  });
  // The screen cannot follow a move toward an input without a sketch.
  for (Index first = 0; first < order.count; first += kGroupRows) {
    if (bouts_[first].input.sketch == nullptr) weights.drop_screen();
  }
}

// No contest knows of the others' moves. So all of a cell's together get the length of one.
template <class T>
void Crowd<T>::shorten_moves(Bout<T>& bout) {
  for (Move<T>& move : bout.moves) {
    T& left = steps_left_[move.cell];
    const T length = std::abs(move.add);
    if (length > left) move = {move.cell, 1 + left / length * (move.keep - 1), left / length * move.add};
    left -= std::min(length, left);
  }
}

// Each cell makes its own moves in order. Neighbours in memory stay on one thread.
template <class T>
void Crowd<T>::move_cells(Index n_bouts) {
  constexpr Index kRun = 16;
  constexpr double kFlopsPerWeight = 32;
  Index n_moves = 0;
  for (Index i = 0; i < n_bouts; ++i) n_moves += static_cast<Index>(bouts_[i].moves.size());
  const double flops = kFlopsPerWeight * static_cast<double>(n_moves * layer_.bottom_up.width());
  const Index n_tasks = job_.threads();
  job_.parallel_for(n_tasks, flops, [&](Index task, int /*worker*/) {
    for (Index i = 0; i < n_bouts; ++i) {
      for (const Move<T>& move : bouts_[i].moves) {
        if (move.cell / kRun % n_tasks == task) layer_.bottom_up.move(move, bouts_[i].probe);
      }
    }
  });
}

template <class T>
void Crowd<T>::learn(const Samples& X, const Cell* y, RowOrder order, Pace pace, std::vector<float>& slopes) {
  decide_all(X, y, order, pace);
  steps_left_.assign(layer_.grid.cells(), kLongestStep);
  for (Index i = 0; i < order.count; ++i) {
    Bout<T>& bout = bouts_[i];
    const Cell label = y[order[i]];
    rule_.count(label);
    if (bout.own.empty() || layer_.owners[bout.own[0].cell] == label) {
      rule_.settle(0, bout, label, pace, {});
    } else {  // Another class has just taken its winner.
      bout.moves.clear();
    }
    if (bout.decided) {
      shorten_moves(bout);
    } else if (!bout.moves.empty()) {  // The cell is new, or nearly: later contests met another.
      steps_left_[bout.moves[0].cell] = 0;
    }
    slopes[order[i]] = static_cast<float>(bout.loss_slope);
  }
  move_cells(order.count);
}

template class Crowd<float>;
template class Crowd<double>;

}  // namespace fewatoms::detail::bidirectional
