// Whether held-out examples show that a fine-tuned network is better than the one it started from.
#pragma once

#include <vector>

#include "networks/deep/head.hpp"

namespace fewatoms::detail::deep {

/// How a head does on each held-out row. For a regression, both are the mean absolute error in units of the
/// targets' spread, which a minority of wrong targets cannot sway.
struct Marks {
  std::vector<double> losses;  ///< The cross-entropy, at the sharpness that suits these rows.
  std::vector<double> errors;  ///< 1 for a wrong class.
};

/// `count` rows of these scores.
Matrix<double> repeated(const std::vector<double>& scores, Index count);

struct Judge {
  /// `scores` are those that `start` gives to all examples, of which the first n_train are not held out.
  /// Examples `are_new` unless the network was fitted to them.
  static Judge against(const Head& start, const Matrix<double>& scores, const WeightedRows& targets,
                       Index n_train, bool are_new);
  static Judge from_state(const State& state, Index n_held, bool are_new);
  State state() const;

  /// Takes the held-out rows.
  bool accepts(const Head& head, const Matrix<double>& scores, const WeightedRows& targets) const;

  /// Of the held-out rows. They sum to 1, and give each class the share that it had in fit.
  std::vector<double> weights;
  Marks start;
  /// For new examples, the losses of a guess that ignores the input. Otherwise empty.
  std::vector<double> guess_losses;
  /// The share of what fit saw that the examples leave out: whole classes, or part of a target's range.
  double unseen = 0;
  /// Whether all the examples, each left out in turn, have already shown that the network must change. The
  /// few held-out ones need not show it again.
  bool is_convinced = false;
};

}  // namespace fewatoms::detail::deep
