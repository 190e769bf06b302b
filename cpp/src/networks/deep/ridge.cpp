// Fitting the head by ridge regression, and choosing its penalty.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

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

// Sets the features' means, and returns their variances.
std::vector<double> measure_features(MatrixView<const float> features, const WeightedRows& targets,
                                     Head& head, Job& job) {
  const double total = targets.total_weight();
  head.mean.assign(features.cols, 0);
  std::vector<double> variances(features.cols);
  constexpr Index kBand = 256;
  const double flops = 16 * static_cast<double>(features.rows) * static_cast<double>(features.cols);
  job.parallel_blocks(features.cols, kBand, flops, [&](Index first, Index size, int) {
    const float* origin = features.row(0);  // Sums about a sample do not cancel.
    for (Index i = 0; i < features.rows; ++i) {
      const double share = targets.weights[i] / total;
      for (Index j = first; j < first + size; ++j) {
        const double value = double{features(i, j)} - origin[j];
        head.mean[j] += share * value;
        variances[j] += share * value * value;
      }
    }
    for (Index j = first; j < first + size; ++j) {
      variances[j] = std::max(0.0, variances[j] - head.mean[j] * head.mean[j]);
      head.mean[j] += origin[j];
    }
  });
  return variances;
}

void set_gains(const std::vector<double>& variances, Head& head) {
  head.gain.clear();
  const auto append = [&](Index size, double factor, double least_variance) {
    const double* first = &variances[head.gain.size()];
    const double mean = std::accumulate(first, first + size, 0.0) / static_cast<double>(size);
    const double floor = kVarianceFloor * mean + least_variance;
    for (Index j = 0; j < size; ++j)
      head.gain.push_back(floor > 0 ? std::sqrt(factor / (first[j] + floor)) : 0);
  };
  const Index n_codes = head.n_codes(static_cast<Index>(variances.size()));
  append(n_codes, 1, 0);
  // Levels are in standard units, in which less than this is rounding.
  constexpr double kLeastVariance = 1e-6;
  for (std::size_t group = 0; group < head.group_sizes.size(); ++group) {
    const Index size = head.group_sizes[group];
    append(size, head.emphasis[group] * static_cast<double>(n_codes) / static_cast<double>(size),
           kLeastVariance);
  }
}

// A head that is set up like `plan`, and predicts the targets' mean.
Head blank_head(MatrixView<const float> features, const WeightedRows& targets, const Head& plan, Job& job) {
  Head head{{}, {}, {features.cols, targets.cols}, targets.means(), std::vector<double>(targets.cols, 1)};
  head.has_classes = plan.has_classes;
  head.ridge = plan.ridge;
  head.group_sizes = plan.group_sizes;
  head.emphasis = plan.emphasis;
  set_gains(measure_features(features, targets, head, job), head);
  const double total = targets.total_weight();
  for (Index c = 0; c < targets.cols; ++c) {
    double variance = 0;
    for (Index i = 0; i < targets.rows; ++i) {
      variance += targets.weights[i] / total * std::pow(targets(i, c) - head.bias[c], 2);
    }
    require(std::isfinite(variance), "the values of y are too large: rescale them");
    if (!head.has_classes && variance > 0) head.spread[c] = std::sqrt(variance);
    head.bias[c] /= head.spread[c];
    if (head.has_classes) head.class_shares.push_back(std::clamp(head.bias[c], 0.0, 1.0));
  }
  constexpr double kUsualSharpness = 8;  // For classes, until held-out rows say better.
  head.sharpness = head.has_classes ? kUsualSharpness : 1 / std::sqrt(static_cast<double>(targets.cols));
  return head;
}

// `blank` has the means of these features and targets.
RidgeProblem problem_of(MatrixView<const float> features, const WeightedRows& targets, const Head& blank,
                        std::vector<double> penalties) {
  Matrix<double> centered(targets.rows, targets.cols);
  for (Index i = 0; i < targets.rows; ++i) {
    for (Index c = 0; c < targets.cols; ++c) centered(i, c) = targets(i, c) / blank.spread[c] - blank.bias[c];
  }
  return {features,
          blank.mean,
          blank.gain,
          std::move(centered),
          std::move(penalties),
          {targets.weights, targets.weights + targets.rows}};
}

std::vector<double> penalties_to_try(const Head& blank, const WeightedRows& targets,
                                     std::optional<double> ridge, int least_power) {
  if (ridge) return {*ridge};
  // A row's standardized features have a squared length of about their number, which sets the scale.
  const double scale = static_cast<double>(blank.n_codes(blank.n_features())) *
                       std::accumulate(blank.emphasis.begin(), blank.emphasis.end(), 1.0) *
                       targets.total_weight() / static_cast<double>(targets.rows);
  std::vector<double> penalties;
  for (int power = 3; power >= least_power; --power) penalties.push_back(std::ldexp(scale, power));
  return penalties;
}

// targets − errors · spread
Matrix<double> scores_from(Matrix<double> errors, const WeightedRows& targets,
                           const std::vector<double>& spread) {
  for (Index i = 0; i < errors.rows; ++i) {
    for (Index c = 0; c < errors.cols; ++c) errors(i, c) = targets(i, c) - errors(i, c) * spread[c];
  }
  return errors;
}

// How much each row counts when heads are compared. Each class keeps its weight, but at least the root of its
// number of rows share its largest vote: else a few heavy rows, such as the copies of a blank input, would
// decide alone. The only row of a class cannot be predicted, and would favour a head that predicts nothing.
std::vector<double> votes_of(const WeightedRows& targets, bool has_classes) {
  std::vector<double> votes(targets.rows);
  for (Index c = 0; c < (has_classes ? targets.cols : 1); ++c) {
    std::vector<Index> members;
    for (Index i = 0; i < targets.rows; ++i) {
      if (!has_classes || targets(i, c) > 0) members.push_back(i);
    }
    if (members.size() < 2) continue;
    const double* weights = targets.weights;
    std::sort(members.begin(), members.end(), [&](Index a, Index b) { return weights[a] > weights[b]; });
    const double largest = weights[members[static_cast<std::size_t>(std::sqrt(members.size()))]];
    double total = 0;
    double capped = 0;
    for (const Index i : members) {
      total += weights[i];
      capped += std::min(weights[i], largest);
    }
    for (const Index i : members) votes[i] = std::min(weights[i], largest) * total / capped;
  }
  return votes;
}

// The logarithm of each class's median weight, which a few heavy rows do not move. Empty if all are the same.
std::vector<double> log_class_weights(const WeightedRows& targets) {
  std::vector<double> logs(targets.cols);
  const double usual = targets.total_weight() / static_cast<double>(targets.rows);
  std::set<double> medians;
  for (Index c = 0; c < targets.cols; ++c) {
    std::vector<double> weights;
    for (Index i = 0; i < targets.rows; ++i) {
      if (targets(i, c) > 0) weights.push_back(targets.weights[i]);
    }
    if (weights.empty()) continue;
    std::sort(weights.begin(), weights.end());
    const double median = weights[(weights.size() - 1) / 2];
    medians.insert(median);
    logs[c] = std::log(median / usual);
  }
  if (medians.size() < 2) logs.clear();
  return logs;
}

// With more features than rows, least squares fits a rare class's rows whatever they weigh, and still leans
// to the common classes on new ones. So each logit gets as much of its class's log weight as held-out rows
// ask for.
CheckedHead with_lifts(CheckedHead checked, const WeightedRows& targets) {
  Head& head = checked.head;
  if (!head.has_classes) return checked;
  const std::vector<double> logs = log_class_weights(targets);
  if (logs.empty()) return checked;
  const Matrix<double> plain = checked.held_scores;
  const WeightedRows held =
      WeightedRows(targets, checked.votes.data()).middle_rows(targets.rows - plain.rows, plain.rows);
  constexpr std::size_t kSteps = 8;
  const double step = 1 / (kSteps * head.sharpness);
  const auto lift = [&](std::size_t n_steps) {
    head.lifts = logs;
    for (double& value : head.lifts) value *= static_cast<double>(n_steps) * step;
    for (std::size_t i = 0; i < plain.values.size(); ++i)
      checked.held_scores.values[i] = plain.values[i] + head.lifts[i % logs.size()];
    head.calibrate(checked.held_scores, held);
    return head.surprise(checked.held_scores, held);
  };
  std::vector<double> surprises(kSteps + 1);
  for (std::size_t n_steps = 0; n_steps <= kSteps; ++n_steps) surprises[n_steps] = lift(n_steps);
  lift(expected_place(surprises));
  for (std::size_t c = 0; c < logs.size(); ++c) head.bias[c] += head.lifts[c];
  return checked;
}

// The regression of a head's errors on its own standardized features.
struct Correction {
  Correction(const Head& head, MatrixView<const float> features, const WeightedRows& targets, Job& job) {
    Matrix<double> errors = head.score_rows(features, job);
    for (Index i = 0; i < errors.rows; ++i) {
      for (Index c = 0; c < errors.cols; ++c) errors(i, c) = (targets(i, c) - errors(i, c)) / head.spread[c];
    }
    const WeightedRows weighted{errors.view(), targets.weights};
    blank = blank_head(features, weighted, {}, job);
    blank.gain = head.gain;
    problem = problem_of(features, weighted, blank, {head.ridge});
  }

  Head blank;
  RidgeProblem problem;
};

}  // namespace

Head fit_head(MatrixView<const float> features, const WeightedRows& targets, const Head& plan, Job& job) {
  job.begin("fitting the head", kMaxRidgeSteps);
  Head head = blank_head(features, targets, plan, job);
  head.weights =
      RidgePath::make(problem_of(features, targets, head, {head.ridge}), job)->solve(0, kTolerance);
  head.lifts = plan.lifts;
  for (std::size_t c = 0; c < head.lifts.size(); ++c) head.bias[c] += head.lifts[c];
  return head;
}

Head correct_head(Head head, MatrixView<const float> features, const WeightedRows& targets, Job& job) {
  job.begin("fitting the head", kMaxRidgeSteps);
  auto [change, problem] = Correction(head, features, targets, job);
  change.weights = RidgePath::make(std::move(problem), job)->solve(0, kTolerance);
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

Matrix<double> try_correction(const Head& head, MatrixView<const float> features, const WeightedRows& targets,
                              Job& job) {
  auto [change, problem] = Correction(head, features, targets, job);
  for (Index c = 0; c < head.n_outputs(); ++c) change.spread[c] *= head.spread[c];
  return scores_from(DirectRidge(std::move(problem), job).left_out_errors(0), targets, change.spread);
}

bool was_fitted_to(const Head& head, MatrixView<const float> features, const WeightedRows& targets,
                   Job& job) {
  if (head.is_tuned) return false;
  // The features' means tell the inputs. Those of n other inputs would be off by about 1 / √n.
  constexpr double kSameMean = 1e-3;
  const Head blank = blank_head(features, targets, head, job);
  double offset = 0;
  for (Index j = 0; j < head.n_features(); ++j)
    offset += std::pow((blank.mean[j] - head.mean[j]) * head.gain[j], 2);
  if (offset > kSameMean * kSameMean * static_cast<double>(head.n_features())) return false;

  // The fitted values tell the targets. Each of two solutions may be off by the tolerance.
  const Matrix<double> given = head.score_rows(features, job);
  const Head again = fit_head(features, targets, head, job);
  const double difference =
      again.evaluate(again.score_rows(features, job), {given.view(), targets.weights}).squared_error;
  const double variance = blank.evaluate(blank.score_rows(features, job), targets).squared_error;
  return difference <= 4 * kTolerance * variance;
}

bool Trial::beats(const Trial& other, double n_standard_errors) const {
  const Gain gain = gain_of(other.errors, errors, votes);
  return gain.mean > n_standard_errors * gain.chance;
}

Trial try_head(MatrixView<const float> features, const WeightedRows& targets, const Head& plan,
               std::optional<double> ridge, Job& job) {
  Trial trial{{blank_head(features, targets, plan, job), {}, votes_of(targets, plan.has_classes)}, {}};
  Head& head = trial.head;
  const std::vector<double> penalties = penalties_to_try(head, targets, ridge, -16);
  DirectRidge path(problem_of(features, targets, head, penalties), job);
  std::size_t best = 0;
  for (std::size_t index = 0; index < penalties.size(); ++index) {
    const Matrix<double> errors = path.left_out_errors(index);
    std::vector<double> squares(errors.rows);
    for (Index i = 0; i < errors.rows; ++i) {
      squares[i] = std::inner_product(errors.row(i), errors.row(i) + errors.cols, errors.row(i), 0.0);
    }
    if (index == 0 || gain_of(trial.errors, squares, trial.votes).mean >= 0) {
      best = index;
      trial.errors = std::move(squares);
    }
  }
  head.ridge = penalties[best];
  head.weights = path.solve(best, kTolerance);
  trial.held_scores = scores_from(path.left_out_errors(best), targets, head.spread);
  head.calibrate(trial.held_scores, {targets, trial.votes.data()});
  return trial;
}

CheckedHead best_head(MatrixView<const float> features, const WeightedRows& targets, const Head& plan,
                      std::optional<double> ridge, Job& job) {
  constexpr int kLeastPower = -12;
  require_memory(16 * (6.0 - kLeastPower) * static_cast<double>(features.cols * targets.cols), "the head");
  job.begin("validating the head", kMaxRidgeSteps);
  if (features.rows <= kMaxTrialRows)
    return with_lifts(try_head(features, targets, plan, ridge, job), targets);

  const Index n_held = std::min(features.rows / 5, kMaxHeldOut);
  const Index n_kept = features.rows - n_held;
  const MatrixView<const float> kept = features.middle_rows(0, n_kept);
  const WeightedRows kept_targets = targets.middle_rows(0, n_kept);
  const std::vector<double> votes = votes_of(targets, plan.has_classes);
  const WeightedRows held_targets = WeightedRows(targets, votes.data()).middle_rows(n_kept, n_held);
  Head tried = blank_head(kept, kept_targets, plan, job);
  const std::vector<double> penalties = penalties_to_try(tried, targets, ridge, kLeastPower);
  const auto path = RidgePath::make(problem_of(kept, kept_targets, tried, penalties), job);
  Matrix<double> best_scores;
  double least_error = 0;
  for (std::size_t index = 0; index < penalties.size(); ++index) {
    tried.weights = path->solve(index, kTrialTolerance);
    Matrix<double> scores = tried.score_rows(features.middle_rows(n_kept, n_held), job);
    const double error = tried.evaluate(scores, held_targets).squared_error;
    if (index > 0 && error > least_error) break;
    least_error = error;
    best_scores = std::move(scores);
    tried.ridge = penalties[index];
  }
  Head head = fit_head(features, targets, tried, job);
  head.calibrate(best_scores, held_targets);
  return with_lifts({std::move(head), std::move(best_scores), votes}, targets);
}

}  // namespace fewatoms::detail::deep
