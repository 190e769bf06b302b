// The default rule. Each cell belongs to a class. A sample draws in the best cells of its class and pushes
// off their best rivals, as far as the rivals would outvote them: what the layer does with the label, less
// what it does without. docs/guide/bidirectional.md has the equations.
#pragma once

#include <optional>

#include "networks/bidirectional/contrastive/territories.hpp"

namespace fewatoms::detail::bidirectional {

/// The cells on each side of a contest, and those that vote on a prediction or speak to the layer above.
constexpr Index kContenders = 6;
constexpr Index kVoters = 6;

/// Turns a layer's best matches into the unit-length input of the layer above.
template <class T>
void make_message(const ContrastiveLayer<T>& layer, Matches<T>& matches);

/// Whether a class has missed many of its usual turns.
template <class T>
bool is_absent(const ContrastiveNetwork<T>& network, Index label) {
  constexpr double kMissedTurns = 10;
  const auto count = static_cast<double>(network.class_counts[label]);
  const auto last = static_cast<double>(network.last_seen[label]);
  return (static_cast<double>(network.n_seen) - last) * count > kMissedTurns * last;
}

enum class Showing : std::uint8_t {
  kFirst,      ///< The sample is new to the network, as far as that knows.
  kAgain,      ///< A later pass of fit.
  kRehearsal,  ///< From the network's own memory.
};

struct Pace {
  double rate = 1;  ///< Scales every step.
  Showing showing = Showing::kFirst;

  bool fresh() const { return showing == Showing::kFirst; }
};

template <class T>
class ContrastiveRule {
 public:
  ContrastiveRule(ContrastiveNetwork<T>& network, Job& job);

  /// Starts on a block of unit rows, which are then learned in order.
  void load(MatrixView<const T> inputs) { searches_[0].load(inputs); }
  /// Returns how much was left to learn from the row, from 0 to 1. If the top layer has cells of the class
  /// and does not know the sample, it calls judge(its voters) first.
  double learn(Index row, Cell label, Pace pace, const std::function<void(const Matches<T>&)>& judge = {});

  WinnerSearch<T>& first_search() { return searches_[0]; }

 private:
  /// Returns the slope of the loss, or 1 where there was no contest.
  double learn_layer(Index depth, Cell label, Pace pace, const std::function<void(const Matches<T>&)>& judge);
  void find_contenders(Index depth, Cell label);
  /// Notes the sample's distance from its winner's exemplar, and says whether it is that exemplar.
  bool measure_spread(ContrastiveLayer<T>& layer, const T* input, Pace pace);
  /// The cell that the sample should become, or kNoCell.
  Cell recruit(Index depth, Cell label, bool struggling);
  /// Shifts `probe` toward its rivals, scores the contenders there, and returns the slope of the loss.
  double contest(const ContrastiveLayer<T>& layer, double deficit, Probe<T>& probe);
  /// Calls visit(match, its share of its side's votes), the sample's own side first. A rival's share is
  /// negative.
  template <class Visit>
  void for_each_contender(double sharpness, const Visit& visit) const;
  void plan_moves(const ContrastiveLayer<T>& layer, double loss_slope, double rate);

  ContrastiveNetwork<T>& network_;
  std::vector<WinnerSearch<T>> searches_;
  Matches<T> own_, rivals_, message_;
  std::vector<Move<T>> moves_;
  std::vector<std::optional<Territories<T>>> territories_;  ///< Made when first needed.
  Buffer<T> shifted_memory_;
};

}  // namespace fewatoms::detail::bidirectional
