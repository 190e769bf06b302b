#include "networks/deep/judge.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fewatoms::detail::deep {
namespace {

// Each head gets the sharpness that suits the rows. Otherwise it would gain merely by being less sure, where
// labels are noisy, or more sure, where the network has seen the rows before.
Marks mark(Head head, const Matrix<double>& scores, MatrixView<const double> targets) {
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

struct Gain {
  double mean = 0;
  /// The standard error that the mean would have if each row's gain might as well have been a loss. It is
  /// never below mean / √rows, so a few rows prove nothing.
  double chance = 0;
};

Gain gain_of(const std::vector<double>& before, const std::vector<double>& after,
             const std::vector<double>& weights) {
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double term = weights[i] * (before[i] - after[i]);
    sum += term;
    squares += term * term;
  }
  return {sum, std::sqrt(squares)};
}

std::vector<double> column_means(MatrixView<const double> values) {
  std::vector<double> means(values.cols);
  for (Index i = 0; i < values.rows; ++i) {
    for (Index c = 0; c < values.cols; ++c) means[c] += values(i, c) / static_cast<double>(values.rows);
  }
  return means;
}

double deviation(MatrixView<const double> values, Index column) {
  const double mean = column_means(values.middle_cols(column, 1))[0];
  double squares = 0;
  for (Index i = 0; i < values.rows; ++i) squares += std::pow(values(i, column) - mean, 2);
  return std::sqrt(squares / static_cast<double>(values.rows));
}

void weigh_classes(const Head& start, MatrixView<const double> targets, Index n_train, Judge& judge) {
  const MatrixView<const double> held = targets.middle_rows(n_train, targets.rows - n_train);
  const std::vector<double> shares = column_means(targets);
  const std::vector<double> held_shares = column_means(held);
  for (Index c = 0; c < targets.cols; ++c) {
    // A class that is as common as ever misses the held-out rows by chance, and the others speak for it.
    if (held_shares[c] == 0) judge.unseen += std::max(start.class_shares[c] - shares[c], 0.0);
    for (Index i = 0; i < held.rows; ++i) {
      if (held(i, c) > 0) judge.weights[i] = start.class_shares[c] / shares[c];
    }
  }
}

// The examples span a target's range if their values do, or those that the network expects of them.
double unseen_range(const Head& start, MatrixView<const double> scores, MatrixView<const double> targets) {
  // Two standard errors of a deviation.
  const double allowance = 1 + std::sqrt(2 / static_cast<double>(targets.rows));
  double unseen = 0;
  for (Index c = 0; c < targets.cols; ++c) {
    const double span = allowance * std::max(deviation(targets, c), deviation(scores, c)) / start.spread[c];
    // A target that was constant in fit has no weights, and no range to cover.
    if (deviation(start.weights.view(), c) > 0) unseen += std::max(1 - span, 0.0);
  }
  return unseen / static_cast<double>(targets.cols);
}

// The scores of the best guess that ignores the input.
Matrix<double> guesses(const Head& start, MatrixView<const double> targets, Index count) {
  const std::vector<double> guess = start.has_classes ? start.class_shares : column_means(targets);
  Matrix<double> scores(count, targets.cols);
  for (Index i = 0; i < count; ++i) std::copy(guess.begin(), guess.end(), scores.row(i));
  return scores;
}

}  // namespace

Judge Judge::against(const Head& start, const Matrix<double>& scores, MatrixView<const double> targets,
                     Index n_train, bool are_new) {
  Matrix<double> held(scores.rows - n_train, scores.cols);
  std::copy_n(scores.row(n_train), held.values.size(), held.values.begin());
  Judge judge;
  const MatrixView<const double> held_targets = targets.middle_rows(n_train, held.rows);
  judge.start = mark(start, held, held_targets);
  if (are_new) judge.guess_losses = mark(start, guesses(start, targets, held.rows), held_targets).losses;
  judge.weights.assign(held.rows, 1);
  if (start.has_classes) {
    weigh_classes(start, targets, n_train, judge);
  } else if (are_new) {
    judge.unseen = unseen_range(start, scores.view(), targets);
  }
  const double total = std::accumulate(judge.weights.begin(), judge.weights.end(), 0.0);
  for (double& weight : judge.weights) weight = total > 0 ? weight / total : 0;
  return judge;
}

bool Judge::accepts(const Head& head, const Matrix<double>& scores, MatrixView<const double> targets) const {
  const Marks marks = mark(head, scores, targets);
  // What the examples leave out is taken as lost: its error rises by 1.
  constexpr double kRounding = 1e-12;
  if ((1 - unseen) * gain_of(start.errors, marks.errors, weights).mean <= unseen + kRounding) return false;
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
  return state;
}

Judge Judge::from_state(const State& state, Index n_held, bool are_new) {
  return {state.vector<double>("weights", n_held),
          {state.vector<double>("losses", n_held), state.vector<double>("errors", n_held)},
          state.vector<double>("guess_losses", are_new ? n_held : 0),
          state.scalar<double>("unseen")};
}

}  // namespace fewatoms::detail::deep
