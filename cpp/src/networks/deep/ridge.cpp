// Fitting the head by ridge regression, and choosing its penalty.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/ridge.hpp"
#include "networks/deep/head.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail::deep {
namespace {

// This share of the mean variance is added to each feature's own, so that rare atoms are not blown up.
constexpr double kVarianceFloor = 0.1;
// The most that the fitted values may differ from the exact ones, as a share of the targets' variance.
constexpr double kTolerance = 1e-3;
constexpr double kTrialTolerance = 5e-3;
constexpr Index kMaxHeldOut = 5000;

// A head that predicts the targets' mean.
Head blank_head(MatrixView<const float> features, MatrixView<const double> targets, bool has_classes,
                Job& job) {
  const Index width = features.cols;
  const auto count = static_cast<double>(features.rows);
  Head head{std::vector<double>(width),
            std::vector<double>(width),
            {width, targets.cols},
            std::vector<double>(targets.cols),
            std::vector<double>(targets.cols, 1)};
  head.has_classes = has_classes;
  std::vector<double> variances(width);
  constexpr Index kBand = 256;
  job.parallel_blocks(width, kBand, 16 * count * static_cast<double>(width),
                      [&](Index first, Index size, int) {
                        const float* origin = features.row(0);  // Sums about a sample do not cancel.
                        for (Index i = 0; i < features.rows; ++i) {
                          for (Index j = first; j < first + size; ++j) {
                            const double value = double{features(i, j)} - origin[j];
                            head.mean[j] += value;
                            variances[j] += value * value;
                          }
                        }
                        for (Index j = first; j < first + size; ++j) {
                          const double offset = head.mean[j] / count;
                          variances[j] = std::max(0.0, variances[j] / count - offset * offset);
                          head.mean[j] = origin[j] + offset;
                        }
                      });
  const double floor =
      kVarianceFloor * std::accumulate(variances.begin(), variances.end(), 0.0) / static_cast<double>(width);
  for (Index j = 0; j < width; ++j) head.gain[j] = floor > 0 ? 1 / std::sqrt(variances[j] + floor) : 0;

  for (Index c = 0; c < targets.cols; ++c) {
    double offset = 0;
    for (Index i = 0; i < targets.rows; ++i) offset += (targets(i, c) - targets(0, c)) / count;
    const double mean = targets(0, c) + offset;
    double variance = 0;
    for (Index i = 0; i < targets.rows; ++i) variance += std::pow(targets(i, c) - mean, 2) / count;
    require(std::isfinite(variance), "the values of y are too large: rescale them");
    if (!has_classes && variance > 0) head.spread[c] = std::sqrt(variance);
    head.bias[c] = mean / head.spread[c];
  }
  for (Index c = 0; has_classes && c < targets.cols; ++c)
    head.class_shares.push_back(std::clamp(head.bias[c], 0.0, 1.0));
  constexpr double kUsualSharpness = 8;  // For classes, until held-out rows say better.
  head.sharpness = has_classes ? kUsualSharpness : 1 / std::sqrt(static_cast<double>(targets.cols));
  return head;
}

// `blank` has the means of these features and targets.
std::unique_ptr<RidgePath> ridge_path(MatrixView<const float> features, MatrixView<const double> targets,
                                      const Head& blank, std::vector<double> penalties, Job& job) {
  Matrix<double> centered(targets.rows, targets.cols);
  for (Index i = 0; i < targets.rows; ++i) {
    for (Index c = 0; c < targets.cols; ++c) centered(i, c) = targets(i, c) / blank.spread[c] - blank.bias[c];
  }
  return RidgePath::make({features, blank.mean, blank.gain, std::move(centered), std::move(penalties)}, job);
}

}  // namespace

Head fit_head(MatrixView<const float> features, MatrixView<const double> targets, bool has_classes,
              double ridge, Job& job) {
  job.begin("fitting the head", kMaxRidgeSteps);
  Head head = blank_head(features, targets, has_classes, job);
  head.weights = ridge_path(features, targets, head, {ridge}, job)->solve(0, kTolerance);
  head.ridge = ridge;
  return head;
}

Head correct_head(Head head, MatrixView<const float> features, MatrixView<const double> targets, Job& job) {
  Matrix<double> errors = head.score_rows(features, job);
  for (Index i = 0; i < errors.rows; ++i) {
    for (Index c = 0; c < errors.cols; ++c) errors(i, c) = (targets(i, c) - errors(i, c)) / head.spread[c];
  }
  job.begin("fitting the head", kMaxRidgeSteps);
  Head change = blank_head(features, errors.view(), false, job);
  change.gain = head.gain;
  change.weights = ridge_path(features, errors.view(), change, {head.ridge}, job)->solve(0, kTolerance);
  for (Index c = 0; c < head.n_outputs(); ++c) {
    head.bias[c] += change.spread[c] * change.bias[c];
    for (Index j = 0; j < head.n_features(); ++j) {
      const double step = change.spread[c] * change.weights(j, c);
      head.weights(j, c) += step;
      head.bias[c] += (head.mean[j] - change.mean[j]) * head.gain[j] * step;
    }
  }
  head.is_tuned = true;
  return head;
}

bool was_fitted_to(const Head& head, MatrixView<const float> features, MatrixView<const double> targets,
                   Job& job) {
  if (head.is_tuned) return false;
  // The features' means tell the inputs. Those of n other inputs would be off by about 1 / √n.
  constexpr double kSameMean = 1e-3;
  const Head blank = blank_head(features, targets, head.has_classes, job);
  double offset = 0;
  for (Index j = 0; j < head.n_features(); ++j)
    offset += std::pow((blank.mean[j] - head.mean[j]) * head.gain[j], 2);
  if (offset > kSameMean * kSameMean * static_cast<double>(head.n_features())) return false;

  // The fitted values tell the targets. Each of two solutions may be off by the tolerance.
  const Matrix<double> given = head.score_rows(features, job);
  const Head again = fit_head(features, targets, head.has_classes, head.ridge, job);
  const double difference = again.evaluate(again.score_rows(features, job), given.view()).squared_error;
  const double variance = blank.evaluate(blank.score_rows(features, job), targets).squared_error;
  return difference <= 4 * kTolerance * variance;
}

Trial try_head(MatrixView<const float> features, MatrixView<const double> targets, bool has_classes,
               std::optional<double> ridge, Job& job) {
  const Index n_held = std::min(features.rows / 5, kMaxHeldOut);
  const Index n_kept = features.rows - n_held;
  // A row's standardized features have a squared length of about their number, which sets the scale.
  const auto scale = static_cast<double>(features.cols);
  std::vector<double> penalties{ridge.value_or(scale / 8)};
  if (!ridge && n_held > 0) {
    penalties.clear();
    for (int power = 3; power >= -12; --power) penalties.push_back(std::ldexp(scale, power));
  }
  require_memory(16 * static_cast<double>(penalties.size() + 2) * scale * static_cast<double>(targets.cols),
                 "the head");
  job.begin("validating the head", kMaxRidgeSteps);
  const MatrixView<const float> kept = features.middle_rows(0, n_kept);
  const MatrixView<const double> kept_targets = targets.middle_rows(0, n_kept);
  const Head blank = blank_head(kept, kept_targets, has_classes, job);
  const auto path = ridge_path(kept, kept_targets, blank, penalties, job);
  const MatrixView<const double> held_targets = targets.middle_rows(n_kept, n_held);
  Trial best;
  for (std::size_t index = 0; index < penalties.size(); ++index) {
    Head head = blank;
    head.weights = path->solve(index, kTrialTolerance);
    head.ridge = penalties[index];
    const Matrix<double> scores = head.score_rows(features.middle_rows(n_kept, n_held), job);
    head.calibrate(scores, held_targets);
    const Score score = head.evaluate(scores, held_targets);
    if (index > 0 && score.squared_error > best.score.squared_error) break;
    best = {std::move(head), score};
  }
  return best;
}

}  // namespace fewatoms::detail::deep
