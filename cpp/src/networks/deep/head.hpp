// The linear output layer: its scores and losses, and its fit by ridge regression.
#pragma once

#include <optional>
#include <vector>

#include "fewatoms/deep.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::deep {

/// The checked values of `targets` for `count` inputs, with a one-hot row for each class label.
Matrix<double> read_outputs(const Targets& targets, Index count);

/// Rows of targets, and how much each counts.
struct WeightedRows : MatrixView<const double> {
  WeightedRows(MatrixView<const double> values, const double* weights)
      : MatrixView(values), weights(weights) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the same rows, with their weights
  WeightedRows middle_rows(Index first, Index count) const {
    return {MatrixView::middle_rows(first, count), weights + first};
  }
  double total_weight() const;
  std::vector<double> means() const;

  const double* weights;
};

struct Gain {
  double mean = 0;
  /// The standard error that the mean would have if each row's gain might as well have been a loss. It is
  /// never below mean / √rows, so a few rows prove nothing.
  double chance = 0;
};

/// The weighted sum of before − after.
Gain gain_of(const std::vector<double>& before, const std::vector<double>& after,
             const std::vector<double>& weights);

/// Held-out rows seldom single out one of a row of settings. This is the mean place of all, each weighed by
/// its likelihood.
std::size_t expected_place(const std::vector<double>& surprises);

/// Weighted means over some rows.
struct Score {
  double loss = 0;
  double accuracy = 0;
  double squared_error = 0;

  bool beats(const Score& other) const {
    return accuracy != other.accuracy ? accuracy > other.accuracy : loss < other.loss;
  }
};

/// scores = (((features − mean) · gain) · weights + bias) · spread. It is small, and so in double precision.
struct Head {
  std::vector<double> mean;
  std::vector<double> gain;
  Matrix<double> weights;  ///< (n_features, n_outputs)
  std::vector<double> bias;
  /// Of each target of a regression, so that outputs in any units train alike. Ones for classes.
  std::vector<double> spread;
  /// Turns scores into logits, or makes a regression's loss a mean over its outputs.
  double sharpness = 1;
  double ridge = 1;
  bool has_classes = false;
  /// Whether it has moved on from the least-squares solution for one set of examples.
  bool is_tuned = false;
  std::vector<double> class_shares{};  ///< In the examples of fit. Empty for a regression.
  std::vector<double> lifts{};         ///< What the bias has beyond least squares, if classes were weighted.

  /// The groups of features that follow the codes, and each one's total variance as a multiple of the codes'.
  std::vector<std::int64_t> group_sizes{};
  std::vector<double> emphasis{};

  Index n_codes(Index n_features) const;
  Index n_features() const { return weights.rows; }
  Index n_outputs() const { return weights.cols; }

  template <class T>
  void score(const T* features, double* scores) const {
    const Index width = n_outputs();
    for (Index c = 0; c < width; ++c) scores[c] = bias[c];
    for (Index j = 0; j < n_features(); ++j) {
      const double value = (features[j] - mean[j]) * gain[j];
      const double* row = weights.row(j);
      for (Index c = 0; c < width; ++c) scores[c] += value * row[c];
    }
    for (Index c = 0; c < width; ++c) scores[c] *= spread[c];
  }

  /// result = factor · scores_gradient · (the derivative of scores / spread by the features)
  template <class T>
  void send_down(const double* scores_gradient, double factor, T* result) const {
    for (Index j = 0; j < n_features(); ++j) {
      double sum = 0;
      for (Index c = 0; c < n_outputs(); ++c) sum += weights(j, c) * scores_gradient[c];
      result[j] = static_cast<T>(factor * gain[j] * sum);
    }
  }

  /// In place. Returns the logarithm of the softmax's denominator.
  double to_probabilities(double* scores) const;
  /// Returns the loss, and replaces the scores by its derivative by sharpness · scores / spread.
  double differentiate(double* scores, const double* target) const;

  Matrix<double> score_rows(MatrixView<const float> features, Job& job) const;
  Score evaluate(const Matrix<double>& scores, const WeightedRows& targets) const;
  /// The negative logarithm of the likelihood of held-out rows. Unequal weights make them count as fewer.
  double surprise(const Matrix<double>& scores, const WeightedRows& targets) const;
  /// Sets the sharpness that gives these held-out scores the least loss.
  void calibrate(const Matrix<double>& scores, const WeightedRows& targets);

  State state() const;
  static Head from_state(const State& state, Index n_features);
};

/// One-vs-all least squares, with the kind of targets, the penalty, groups and lifts of `plan`. Features are
/// kept in single precision, as they are many.
Head fit_head(MatrixView<const float> features, const WeightedRows& targets, const Head& plan, Job& job);

/// `head` plus the least-squares fit of its errors. The penalty draws the weights to the old ones, not to
/// zero.
Head correct_head(Head head, MatrixView<const float> features, const WeightedRows& targets, Job& job);

/// Whether fit_head gives `head` for these examples, in any order.
bool was_fitted_to(const Head& head, MatrixView<const float> features, const WeightedRows& targets, Job& job);

/// Leaving out each row in turn takes time in the cube of their number.
constexpr Index kMaxTrialRows = 1000;

/// The scores that each row gets from correct_head of all the others.
Matrix<double> try_correction(const Head& head, MatrixView<const float> features, const WeightedRows& targets,
                              Job& job);

struct CheckedHead {
  Head head;                   ///< Calibrated, and fitted to all rows.
  Matrix<double> held_scores;  ///< What the last rows got when they were left out.
  std::vector<double> votes;   ///< How much each row counts when heads are compared.
};

struct Trial : CheckedHead {
  std::vector<double> errors;  ///< Each row's squared error when it is left out.

  bool beats(const Trial& other, double n_standard_errors) const;
};

/// fit_head with the penalty that does best on left-out rows, unless one is given.
Trial try_head(MatrixView<const float> features, const WeightedRows& targets, const Head& plan,
               std::optional<double> ridge, Job& job);

/// The same for any number of rows in random order. Of many, it holds out the last.
CheckedHead best_head(MatrixView<const float> features, const WeightedRows& targets, const Head& plan,
                      std::optional<double> ridge, Job& job);

}  // namespace fewatoms::detail::deep
