// One sample's contest in one layer. It changes no cell, so threads may hold many at once.
#pragma once

#include <vector>

#include "networks/bidirectional/contrastive/network.hpp"

namespace fewatoms::detail::bidirectional {

/// The cells on each side of a contest, and those that vote on a prediction or speak to the layer above.
constexpr Index kContenders = 6;
constexpr Index kVoters = 6;
/// A longer step would overshoot its sample.
constexpr double kLongestStep = 1;

/// Turns a layer's best matches into the unit-length input of the layer above.
template <class T>
void make_message(const ContrastiveLayer<T>& layer, Matches<T>& matches);

template <class T>
Move<T> tangent_move(const Match<T>& match, double step) {
  return {match.cell, static_cast<T>(1 - step * match.cosine), static_cast<T>(step)};
}

/// The best cells of the class `label` and of all others. Without top-down input no cell is a rival.
template <class T>
void find_sides(const ContrastiveLayer<T>& layer, WinnerSearch<T>& search, Cell label, Matches<T>& own,
                Matches<T>& rivals);

template <class T>
class Bout {
 public:
  /// Starts on a sample whose `own` and `rivals` are set. Only a `fresh` one gets its `distance`.
  void open(const ContrastiveLayer<T>& layer, const Probe<T>& sample, bool fresh);
  /// Compares the votes of the two sides.
  void weigh(const ContrastiveLayer<T>& layer);
  /// After `weigh`: sets `moves`, `probe` and `loss_slope`, if there are cells on both sides.
  void decide(const ContrastiveLayer<T>& layer, double rate);
  /// In place of a contest, one cell moves toward the sample.
  void move_alone(const Move<T>& move) {
    moves.assign(1, move);
    probe = input;
    loss_slope = 1;
    decided = false;
  }

  /// Whether the sample is near a boundary.
  bool struggling() const;

  Matches<T> own, rivals;
  Matches<T> voters;  ///< What the layer finds without the label.
  Probe<T> input;
  double distance = -1;  ///< 1 − cosine between the sample and the exemplar of its best own cell.
  bool decided = false;  ///< Whether `moves` are those of a contest.
  std::vector<Move<T>> moves;
  Probe<T> probe;  ///< What the moves are relative to.
  double loss_slope = 1;

 private:
  /// Shifts `probe` toward its rivals, and scores the contenders there.
  void shift(const ContrastiveLayer<T>& layer);
  /// Calls visit(match, its share of its side's votes), the sample's own side first. A rival's share is
  /// negative.
  template <class Visit>
  void for_each_contender(double sharpness, const Visit& visit) const;

  double deficit_ = 0;  ///< The log of the rivals' votes over the own ones.
  Matches<T> shifted_own_, shifted_rivals_;
  Buffer<T> shifted_memory_;
};

}  // namespace fewatoms::detail::bidirectional
