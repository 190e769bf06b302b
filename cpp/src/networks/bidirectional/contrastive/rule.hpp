// The default rule. Each cell belongs to a class. A sample draws in the best cells of its class and pushes
// off their best rivals, as far as the rivals would outvote them: what the layer does with the label, less
// what it does without. docs/bidirectional.md has the equations.
#pragma once

#include "networks/bidirectional/contrastive/network.hpp"

namespace fewatoms::detail::bidirectional {

/// The cells on each side of a contest, and those that vote on a prediction or speak to the layer above.
constexpr Index kContenders = 6;
constexpr Index kVoters = 6;

/// Turns a layer's best matches into the unit-length input of the layer above.
template <class T>
void make_message(const ContrastiveLayer<T>& layer, Matches<T>& matches);

/// Where in training a block of samples falls.
struct Pace {
  double rate = 1;    ///< Scales every step.
  bool fresh = true;  ///< Whether the samples are new to the network, as far as it knows.
};

template <class T>
class ContrastiveRule {
 public:
  ContrastiveRule(ContrastiveNetwork<T>& network, Job& job);

  /// Learns unit rows in order.
  void learn(MatrixView<const T> inputs, const std::int32_t* labels, Pace pace);

  /// For each row of the latest block: how much was left to learn from it, from 0 to 1.
  const std::vector<double>& loss_slopes() const { return loss_slopes_; }

  /// Learns some exemplars of the classes that the stream has stopped showing, so that they are not
  /// forgotten.
  void rehearse();

  WinnerSearch<T>& first_search() { return searches_[0]; }

 private:
  /// Returns the slope of the loss, or 1 where there was no contest.
  double learn_layer(Index depth, Cell label, Pace pace);
  void find_contenders(Index depth, Cell label);
  /// Notes the sample's distance from its winner's exemplar, and says whether it is that exemplar.
  bool measure_spread(ContrastiveLayer<T>& layer, const T* input, Pace pace);
  /// The cell that the sample should become, or −1.
  Cell recruit(ContrastiveLayer<T>& layer, Cell label, bool struggling);
  /// Shifts `probe` toward its rivals, scores the contenders there, and returns the slope of the loss.
  double contest(const ContrastiveLayer<T>& layer, double deficit, Probe<T>& probe, Pace pace);
  /// Calls visit(match, its share of its side's votes), the sample's own side first. A rival's share is
  /// negative.
  template <class Visit>
  void for_each_contender(double sharpness, const Visit& visit) const;
  void plan_moves(const ContrastiveLayer<T>& layer, double loss_slope, Pace pace);

  ContrastiveNetwork<T>& network_;
  std::vector<WinnerSearch<T>> searches_;
  Matches<T> own_, rivals_, message_;
  std::vector<Move<T>> moves_;
  std::vector<double> loss_slopes_;
  Buffer<T> shifted_memory_;
  bool rehearsing_ = false;
};

}  // namespace fewatoms::detail::bidirectional
