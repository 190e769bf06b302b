// The linear output layer: its scores and losses, and its fit by ridge regression.
#pragma once

#include <optional>
#include <vector>

#include "fewatoms/deep.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::deep {

/// Targets as a matrix, with a one-hot row for each class label.
struct Outputs {
  Matrix<double> values;
  bool are_classes = false;
};

/// The checked `targets`, in the order of `rows`, which holds each row once.
Outputs read_outputs(const Targets& targets, const std::vector<Index>& rows);

/// Means over some rows.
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
  Score evaluate(const Matrix<double>& scores, MatrixView<const double> targets) const;
  /// Sets the sharpness that gives these held-out scores the least loss.
  void calibrate(const Matrix<double>& scores, MatrixView<const double> targets);

  State state() const;
  static Head from_state(const State& state, Index n_features);
};

/// One-vs-all least squares with a given penalty. Features are kept in single precision, as they are many.
Head fit_head(MatrixView<const float> features, MatrixView<const double> targets, bool has_classes,
              double ridge, Job& job);

/// `head` plus the least-squares fit of its errors. The penalty draws the weights to the old ones, not to
/// zero.
Head correct_head(Head head, MatrixView<const float> features, MatrixView<const double> targets, Job& job);

/// Whether fit_head gives `head` for these examples, in any order.
bool was_fitted_to(const Head& head, MatrixView<const float> features, MatrixView<const double> targets,
                   Job& job);

struct Trial {
  Head head;  ///< Calibrated, and fitted without the held-out rows.
  Score score;
};

/// Holds out the last rows, which must be in random order, and finds the best penalty unless one is given.
Trial try_head(MatrixView<const float> features, MatrixView<const double> targets, bool has_classes,
               std::optional<double> ridge, Job& job);

}  // namespace fewatoms::detail::deep
