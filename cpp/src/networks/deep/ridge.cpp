// Ridge regression by conjugate gradients, which needs no matrix of features by features. The systems for all
// penalties share their Krylov space, so one run of the smallest solves them all.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/product.hpp"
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
constexpr Index kMaxSteps = 400;
constexpr Index kMaxHeldOut = 5000;

double dot(const double* a, const double* b, Index size) { return std::inner_product(a, a + size, b, 0.0); }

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

// Solves (ZᵀZ + penalty · I) w = Zᵀy for the standardized features Z, each output y and each penalty.
class RidgePath {
 public:
  // The penalties descend. `blank` has the means of these features and targets.
  RidgePath(MatrixView<const float> features, MatrixView<const double> targets, Head blank,
            std::vector<double> penalties, Job& job)
      : features_(features),
        job_(job),
        penalties_(std::move(penalties)),
        blank_(std::move(blank)),
        by_row_(features.rows, targets.cols),
        by_feature_(targets.cols, features.cols),
        outputs_(targets.cols) {
    for (Index c = 0; c < targets.cols; ++c) {
      const auto centred = [&](Index i) { return targets(i, c) / blank_.spread[c] - blank_.bias[c]; };
      double squares = 0;
      for (Index i = 0; i < targets.rows; ++i) squares += centred(i) * centred(i);
      outputs_[c].length = squares > 0 ? std::sqrt(squares) : 1;
      for (Index i = 0; i < targets.rows; ++i) {
        by_row_(i, c) = static_cast<float>(centred(i) / outputs_[c].length);
      }
    }
    multiply_transposed();
    for (Output& output : outputs_) {
      output.residual = output.product;
      output.squares = dot(output.residual.data(), output.residual.data(), features.cols);
      output.systems.assign(penalties_.size(), {std::vector<double>(features.cols), output.residual});
    }
  }

  // Must be called with ascending indices.
  Head solve(std::size_t index, double tolerance) {
    first_live_ = index;
    while (n_steps_ < kMaxSteps && !is_solved(index, tolerance)) step();
    Head head = blank_;
    head.ridge = penalties_[index];
    for (Index c = 0; c < head.n_outputs(); ++c) {
      const std::vector<double>& solution = outputs_[c].systems[index].solution;
      for (Index j = 0; j < head.n_features(); ++j) head.weights(j, c) = outputs_[c].length * solution[j];
    }
    return head;
  }

 private:
  // Its residual is `ratio` times that of the last system, which leads.
  struct System {
    std::vector<double> solution;
    std::vector<double> direction;
    double ratio = 1;
    double previous_ratio = 1;
  };

  struct Output {
    double length = 1;  // Targets are scaled to length 1.
    std::vector<double> residual;
    std::vector<double> product;
    std::vector<System> systems;
    double squares = 0;
    double step = 1;
    double momentum = 0;
  };

  // ‖residual‖² / penalty bounds the squared error of the fitted values. Where steps cost next to nothing,
  // they go on until single precision is used up.
  bool is_solved(std::size_t index, double tolerance) const {
    if (features_.rows * features_.cols < 500'000) tolerance = 1e-12;
    return std::all_of(outputs_.begin(), outputs_.end(), [&](const Output& output) {
      return std::pow(output.systems[index].ratio, 2) * output.squares <= tolerance * penalties_[index];
    });
  }

  // Each output's product = Zᵀ · its column of by_row_, less that column's mean.
  void multiply_transposed() {
    std::vector<double> sums(by_row_.cols);
    for (Index i = 0; i < by_row_.rows; ++i) {
      for (Index c = 0; c < by_row_.cols; ++c) sums[c] += by_row_(i, c);
    }
    for (Index i = 0; i < by_row_.rows; ++i) {
      for (Index c = 0; c < by_row_.cols; ++c) {
        by_row_(i, c) -= static_cast<float>(sums[c] / static_cast<double>(by_row_.rows));
      }
    }
    multiply<float>(transposed(by_row_.view()), features_, by_feature_.view(), job_);
    for (Index c = 0; c < by_row_.cols; ++c) {
      double rest = 0;  // What rounding left of the mean.
      for (Index i = 0; i < by_row_.rows; ++i) rest += by_row_(i, c);
      outputs_[c].product.resize(features_.cols);
      for (Index j = 0; j < features_.cols; ++j) {
        outputs_[c].product[j] = blank_.gain[j] * (by_feature_(c, j) - rest * blank_.mean[j]);
      }
    }
  }

  void step() {
    for (Index c = 0; c < by_feature_.rows; ++c) {
      const std::vector<double>& direction = outputs_[c].systems.back().direction;
      for (Index j = 0; j < features_.cols; ++j) {
        by_feature_(c, j) = static_cast<float>(blank_.gain[j] * direction[j]);
      }
    }
    multiply<float>(features_, transposed(by_feature_.view()), by_row_.view(), job_);
    multiply_transposed();
    for (Output& output : outputs_) {
      advance(output);
      job_.checkpoint();
    }
    ++n_steps_;
    job_.advance(1);
  }

  void advance(Output& output) const {
    const Index size = features_.cols;
    const std::vector<double>& lead = output.systems.back().direction;
    for (Index j = 0; j < size; ++j) output.product[j] += penalties_.back() * lead[j];
    const double curvature = dot(lead.data(), output.product.data(), size);
    constexpr double kNothing = 1e-40;
    if (output.squares < kNothing || !(curvature > 0)) {
      output.squares = 0;
      return;
    }
    const double step = output.squares / curvature;
    for (Index j = 0; j < size; ++j) output.residual[j] -= step * output.product[j];
    const double squares = dot(output.residual.data(), output.residual.data(), size);
    const double momentum = squares / output.squares;
    for (std::size_t s = first_live_; s < penalties_.size(); ++s) {
      System& system = output.systems[s];
      if (std::abs(system.ratio) < kNothing) continue;
      const double shift = penalties_[s] - penalties_.back();
      const double lag = step * output.momentum / output.step * (1 - system.ratio / system.previous_ratio);
      const double shrink = 1 / (1 + shift * step + lag);
      system.previous_ratio = system.ratio;
      system.ratio *= shrink;
      for (Index j = 0; j < size; ++j) {
        system.solution[j] += step * shrink * system.direction[j];
        system.direction[j] =
            system.ratio * output.residual[j] + momentum * shrink * shrink * system.direction[j];
      }
    }
    output.squares = squares;
    output.step = step;
    output.momentum = momentum;
  }

  MatrixView<const float> features_;
  Job& job_;
  std::vector<double> penalties_;
  Head blank_;
  Matrix<float> by_row_;
  Matrix<float> by_feature_;
  std::vector<Output> outputs_;
  std::size_t first_live_ = 0;
  Index n_steps_ = 0;
};

}  // namespace

Head fit_head(MatrixView<const float> features, MatrixView<const double> targets, bool has_classes,
              double ridge, Job& job) {
  job.begin("fitting the head", kMaxSteps);
  return RidgePath(features, targets, blank_head(features, targets, has_classes, job), {ridge}, job)
      .solve(0, kTolerance);
}

Head correct_head(Head head, MatrixView<const float> features, MatrixView<const double> targets, Job& job) {
  Matrix<double> errors = head.score_rows(features, job);
  for (Index i = 0; i < errors.rows; ++i) {
    for (Index c = 0; c < errors.cols; ++c) errors(i, c) = (targets(i, c) - errors(i, c)) / head.spread[c];
  }
  job.begin("fitting the head", kMaxSteps);
  Head blank = blank_head(features, errors.view(), false, job);
  blank.gain = head.gain;
  const Head change =
      RidgePath(features, errors.view(), std::move(blank), {head.ridge}, job).solve(0, kTolerance);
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
  job.begin("validating the head", kMaxSteps);
  const MatrixView<const float> kept = features.middle_rows(0, n_kept);
  const MatrixView<const double> kept_targets = targets.middle_rows(0, n_kept);
  RidgePath path(kept, kept_targets, blank_head(kept, kept_targets, has_classes, job), penalties, job);
  const MatrixView<const double> held_targets = targets.middle_rows(n_kept, n_held);
  Trial best;
  for (std::size_t index = 0; index < penalties.size(); ++index) {
    Head head = path.solve(index, kTrialTolerance);
    const Matrix<double> scores = head.score_rows(features.middle_rows(n_kept, n_held), job);
    head.calibrate(scores, held_targets);
    const Score score = head.evaluate(scores, held_targets);
    if (index > 0 && score.squared_error > best.score.squared_error) break;
    best = {std::move(head), score};
  }
  return best;
}

}  // namespace fewatoms::detail::deep
