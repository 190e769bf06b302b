// The default rule. Each cell belongs to a class. A sample draws in the best cells of its class and pushes
// off their best rivals, as far as the rivals would outvote them: what the layer does with the label, less
// what it does without.
#pragma once

#include <optional>

#include "networks/bidirectional/contrastive/contest.hpp"
#include "networks/bidirectional/contrastive/territories.hpp"

namespace fewatoms::detail::bidirectional {

/// Whether a class has missed many of its usual turns, or the stream has settled on another class.
template <class T>
bool is_absent(const ContrastiveNetwork<T>& network, Index label) {
  constexpr double kMissedTurns =
      10;  // Chance does that once in e¹⁰ times, so it also bounds a run's surprise.
  const auto count = static_cast<double>(network.class_counts[label]);
  const auto last = static_cast<double>(network.last_seen[label]);
  const double missed = static_cast<double>(network.n_seen) - last;
  return missed * count > (network.run_surprise > kMissedTurns ? 0 : kMissedTurns * last);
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
  /// Gets the top layer's voters, before it learns a sample that is new to it and of a class that has cells.
  using Judge = std::function<void(const Matches<T>&)>;

  ContrastiveRule(ContrastiveNetwork<T>& network, Job& job);

  /// Starts on a block of unit rows, which are then learned in order.
  void load(MatrixView<const T> inputs) { searches_[0].load(inputs); }
  /// Returns how much was left to learn from the row, from 0 to 1.
  double learn(Index row, Cell label, Pace pace, const Judge& judge = {});

  /// The steps of `learn` for a caller that finds the contenders and moves the cells. It counts the sample,
  /// and then `settle` takes an open bout, decided or not, fixes its moves, and keeps the layer's books.
  void count(Cell label);
  void settle(Index depth, Bout<T>& bout, Cell label, Pace pace, const Judge& judge);

  WinnerSearch<T>& first_search() { return searches_[0]; }

 private:
  /// The cell that the sample should become, or kNoCell.
  Cell recruit(Index depth, const Bout<T>& bout, Cell label);

  ContrastiveNetwork<T>& network_;
  std::vector<WinnerSearch<T>> searches_;
  Bout<T> bout_;
  std::vector<std::optional<Territories<T>>> territories_;  ///< Made when first needed.
};

}  // namespace fewatoms::detail::bidirectional
