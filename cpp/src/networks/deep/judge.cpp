#include "networks/deep/judge.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fewatoms::detail::deep {
namespace {

// Each head gets the sharpness that suits the rows. Otherwise it would gain merely by being less sure, where
// labels are noisy, or more sure, where the network has seen the rows before.
Marks mark(Head head, const Matrix<double>& scores, const WeightedRows& targets) {
  head.calibrate(scores, targets);
  Marks marks{std::vector<double>(scores.rows), std::vector<double>(scores.rows)};
  Matrix<double> row(1, scores.cols);
  for (Index i = 0; i < scores.rows; ++i) {
    if (head.has_classes) {
      std::copy_n(scores.row(i), scores.cols, row.row(0));
      const Score score = head.evaluate(row, targets.middle_rows(i, 1));
      marks.losses[i] = score.loss;
      marks.errors[i] = 1 - score.accuracy;
    } else {
      double sum = 0;
      for (Index c = 0; c < scores.cols; ++c) sum += std::abs(scores(i, c) - targets(i, c)) / head.spread[c];
      marks.losses[i] = marks.errors[i] = sum / static_cast<double>(scores.cols);
    }
  }
  return marks;
}

double deviation(const WeightedRows& values, Index column) {
  const double mean = WeightedRows(values.middle_cols(column, 1), values.weights).means()[0];
  double squares = 0;
  for (Index i = 0; i < values.rows; ++i)
    squares += values.weights[i] * std::pow(values(i, column) - mean, 2);
  return std::sqrt(squares / values.total_weight());
}

bool has_weights(const Head& head, Index output) {
  for (Index j = 0; j < head.n_features(); ++j) {
    if (head.weights(j, output) != 0) return true;
  }
  return false;
}

void weigh_classes(const Head& start, const WeightedRows& targets, Index n_train, Judge& judge) {
  const WeightedRows held = targets.middle_rows(n_train, targets.rows - n_train);
  const std::vector<double> shares = targets.means();
  const std::vector<double> held_shares = held.means();
  for (Index c = 0; c < targets.cols; ++c) {
    // A class that is as common as ever misses the held-out rows by chance, and the others speak for it.
    if (held_shares[c] == 0) judge.unseen += std::max(start.class_shares[c] - shares[c], 0.0);
    for (Index i = 0; i < held.rows; ++i) {
      if (held(i, c) > 0) judge.weights[i] *= start.class_shares[c] / shares[c];
    }
  }
}

// The examples span a target's range if their values do, or those that the network expects of them.
double unseen_range(const Head& start, MatrixView<const double> scores, const WeightedRows& targets) {
  // Two standard errors of a deviation.
  const double allowance = 1 + std::sqrt(2 / static_cast<double>(targets.rows));
  double unseen = 0;
  for (Index c = 0; c < targets.cols; ++c) {
    const double span = allowance * std::max(deviation(targets, c), deviation({scores, targets.weights}, c)) /
                        start.spread[c];
    // A target that was constant in fit has no weights, and no range to cover.
    if (has_weights(start, c)) unseen += std::max(1 - span, 0.0);
  }
  return unseen / static_cast<double>(targets.cols);
}

}  // namespace

Matrix<double> repeated(const std::vector<double>& scores, Index count) {
  Matrix<double> rows(count, static_cast<Index>(scores.size()));
  for (Index i = 0; i < count; ++i) std::copy(scores.begin(), scores.end(), rows.row(i));
  return rows;
}

Judge Judge::against(const Head& start, const Matrix<double>& scores, const WeightedRows& targets,
                     Index n_train, bool are_new) {
  Matrix<double> held(scores.rows - n_train, scores.cols);
  std::copy_n(scores.row(n_train), held.values.size(), held.values.begin());
  Judge judge;
  const WeightedRows held_targets = targets.middle_rows(n_train, held.rows);
  judge.start = mark(start, held, held_targets);
  if (are_new) {
    const std::vector<double> guess = start.has_classes ? start.class_shares : targets.means();
    judge.guess_losses = mark(start, repeated(guess, held.rows), held_targets).losses;
  }
  judge.weights.assign(held_targets.weights, held_targets.weights + held.rows);
  if (start.has_classes) {
    weigh_classes(start, targets, n_train, judge);
  } else if (are_new) {
    judge.unseen = unseen_range(start, scores.view(), targets);
  }
  const double total = std::accumulate(judge.weights.begin(), judge.weights.end(), 0.0);
  for (double& weight : judge.weights) weight = total > 0 ? weight / total : 0;
  return judge;
}

bool Judge::accepts(const Head& head, const Matrix<double>& scores, const WeightedRows& targets) const {
  const Marks marks = mark(head, scores, targets);
  // What the examples leave out is taken as lost: its error rises by 1.
  constexpr double kRounding = 1e-12;
  if ((1 - unseen) * gain_of(start.errors, marks.errors, weights).mean <= unseen + kRounding) return false;
  if (is_convinced) return true;
  const auto beats = [&](const std::vector<double>& losses, double n_standard_errors) {
    const Gain gain = gain_of(losses, marks.losses, weights);
    return gain.mean > n_standard_errors * gain.chance;
  };
  // Targets that have nothing to do with the inputs favour a network that has forgotten everything. To keep
  // one is the worst mistake, so this bar is the higher.
  return beats(start.losses, 2) && (guess_losses.empty() || beats(guess_losses, 3));
}

State Judge::state() const {
  State state;
  state.put_vector("weights", weights);
  state.put_vector("losses", start.losses);
  state.put_vector("errors", start.errors);
  state.put_vector("guess_losses", guess_losses);
  state.put_scalar("unseen", unseen);
  state.put_scalar("is_convinced", is_convinced);
  return state;
}

Judge Judge::from_state(const State& state, Index n_held, bool are_new) {
  return {state.vector<double>("weights", n_held),
          {state.vector<double>("losses", n_held), state.vector<double>("errors", n_held)},
          state.vector<double>("guess_losses", are_new ? n_held : 0),
          state.scalar<double>("unseen"),
          state.scalar<bool>("is_convinced")};
}

}  // namespace fewatoms::detail::deep
