#include "networks/deep/head.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail::deep {
namespace {

Index largest(const double* values, Index size) { return std::max_element(values, values + size) - values; }

// How likely the next row is to go wrong, however well these went. As in Platt's scaling it is one in their
// number, unless their margins are so alike that Cantelli's inequality gives less.
double doubt_of(const Matrix<double>& scores, const WeightedRows& targets) {
  const double total = targets.total_weight();
  double mean = 0;
  double squares = 0;
  for (Index i = 0; i < scores.rows; ++i) {
    const Index right = largest(targets.row(i), scores.cols);
    double margin = HUGE_VAL;
    for (Index c = 0; c < scores.cols; ++c) {
      if (c != right) margin = std::min(margin, scores(i, right) - scores(i, c));
    }
    mean += targets.weights[i] / total * margin;
    squares += targets.weights[i] / total * margin * margin;
  }
  const auto count = static_cast<double>(scores.rows);
  // A few margins may be alike by chance.
  const double bound = mean > 0 ? 1 - mean * mean / squares + 1 / (count * count) : 1;
  return std::min(1 / (count + 2), bound);
}

}  // namespace

Matrix<double> read_outputs(const Targets& targets, Index count) {
  require_valid(targets.values, "y");
  require(targets.values.rows == count, "y has ", targets.values.rows, " rows, but X has ", count);
  require(targets.n_classes == 0 || targets.n_classes >= 2, "y must have at least 2 classes, got ",
          targets.n_classes, " class");
  require_memory(
      8 * static_cast<double>(count) * static_cast<double>(targets.values.cols + targets.n_classes),
      "the targets");
  const std::vector<double>& weights = targets.weights;
  require(weights.empty() || static_cast<Index>(weights.size()) == count, "sample_weight has ",
          weights.size(), " values, but X has ", count, " rows");
  require(std::isfinite(std::accumulate(weights.begin(), weights.end(), 0.0)) &&
              std::all_of(weights.begin(), weights.end(), [](double weight) { return weight >= 0; }),
          "sample_weight must be finite and at least 0");
  Matrix<double> values = read_all<double>(targets.values, "y");
  if (targets.n_classes == 0) return values;
  require(values.cols == 1, "y must have one column of classes, got ", values.cols);
  Matrix<double> one_hot(count, targets.n_classes);
  for (Index i = 0; i < count; ++i) {
    const double label = values(i, 0);
    require(label >= 0 && label < static_cast<double>(targets.n_classes) && label == std::floor(label),
            "y must hold classes from 0 to ", targets.n_classes - 1, ", got ", label);
    one_hot(i, static_cast<Index>(label)) = 1;
  }
  return one_hot;
}

double WeightedRows::total_weight() const { return std::accumulate(weights, weights + rows, 0.0); }

std::vector<double> WeightedRows::means() const {
  const double total = total_weight();
  std::vector<double> result(cols);
  for (Index c = 0; c < cols; ++c) {
    const double origin = row(0)[c];  // Sums about a sample do not cancel.
    for (Index i = 0; i < rows; ++i) result[c] += weights[i] * (row(i)[c] - origin);
    result[c] = origin + result[c] / total;
  }
  return result;
}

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

std::size_t expected_place(const std::vector<double>& surprises) {
  const double least = *std::min_element(surprises.begin(), surprises.end());
  double total = 0;
  double places = 0;
  for (std::size_t place = 0; place < surprises.size(); ++place) {
    const double likelihood = std::exp(least - surprises[place]);
    total += likelihood;
    places += likelihood * static_cast<double>(place);
  }
  return total > 0 ? static_cast<std::size_t>(std::lround(places / total)) : 0;
}

Index Head::n_codes(Index n_features) const {
  return n_features - std::accumulate(group_sizes.begin(), group_sizes.end(), Index{0});
}

double Head::to_probabilities(double* scores) const {
  const Index width = n_outputs();
  const double top = scores[largest(scores, width)];
  double total = 0;
  for (Index c = 0; c < width; ++c) {
    scores[c] = std::exp(sharpness * (scores[c] - top));
    total += scores[c];
  }
  for (Index c = 0; c < width; ++c) scores[c] /= total;
  return sharpness * top + std::log(total);
}

double Head::differentiate(double* scores, const double* target) const {
  const Index width = n_outputs();
  double loss = 0;
  if (has_classes) {
    const double right = sharpness * scores[largest(target, width)];
    loss = to_probabilities(scores) - right;
    for (Index c = 0; c < width; ++c) scores[c] -= target[c];
  } else {
    for (Index c = 0; c < width; ++c) {
      scores[c] = sharpness * (scores[c] - target[c]) / spread[c];
      loss += scores[c] * scores[c] / 2;
    }
  }
  return loss;
}

Matrix<double> Head::score_rows(MatrixView<const float> features, Job& job) const {
  Matrix<double> scores(features.rows, n_outputs());
  const double flops = 16 * static_cast<double>(features.rows) * static_cast<double>(weights.values.size());
  job.parallel_for(features.rows, flops,
                   [&](Index i, int /*worker*/) { score(features.row(i), scores.row(i)); });
  return scores;
}

Score Head::evaluate(const Matrix<double>& scores, const WeightedRows& targets) const {
  const Index width = n_outputs();
  std::vector<double> row(width);
  const double total = targets.total_weight();
  Score sum;
  for (Index i = 0; i < scores.rows; ++i) {
    const double weight = targets.weights[i];
    for (Index c = 0; c < width; ++c) {
      row[c] = scores(i, c);
      sum.squared_error += weight * std::pow((row[c] - targets(i, c)) / spread[c], 2);
    }
    if (has_classes) sum.accuracy += weight * targets(i, largest(row.data(), width));
    sum.loss += weight * differentiate(row.data(), targets.row(i));
  }
  return {sum.loss / total, sum.accuracy / total, sum.squared_error / total};
}

double Head::surprise(const Matrix<double>& scores, const WeightedRows& targets) const {
  const double total = targets.total_weight();
  if (total == 0) return 0;
  double squares = 0;
  for (Index i = 0; i < targets.rows; ++i) squares += std::pow(targets.weights[i] / total, 2);
  const Score score = evaluate(scores, targets);
  constexpr double kRounding = 1e-12;
  return (has_classes ? score.loss : std::log(score.squared_error + kRounding) / 2) / squares;
}

void Head::calibrate(const Matrix<double>& scores, const WeightedRows& targets) {
  if (!has_classes || targets.total_weight() == 0) return;
  // A trace of every label keeps a few flawless rows from claiming certainty.
  const double doubt = doubt_of(scores, targets);
  std::vector<double> row(n_outputs());
  double low = 0.1;
  double high = 1000;
  constexpr int kHalvings = 20;
  for (int step = 0; step < kHalvings; ++step) {
    sharpness = std::sqrt(low * high);
    double slope = 0;
    for (Index i = 0; i < scores.rows; ++i) {
      std::copy_n(scores.row(i), n_outputs(), row.begin());
      to_probabilities(row.data());
      for (Index c = 0; c < n_outputs(); ++c) {
        const double target = (1 - doubt) * targets(i, c) + doubt / static_cast<double>(n_outputs());
        slope += targets.weights[i] * (row[c] - target) * scores(i, c);
      }
    }
    (slope > 0 ? high : low) = sharpness;
  }
}

State Head::state() const {
  State state;
  state.put_vector("mean", mean);
  state.put_vector("gain", gain);
  state.put_matrix("weights", weights);
  state.put_vector("bias", bias);
  state.put_vector("spread", spread);
  state.put_scalar("sharpness", sharpness);
  state.put_scalar("ridge", ridge);
  state.put_scalar("has_classes", has_classes);
  state.put_scalar("is_tuned", is_tuned);
  state.put_vector("class_shares", class_shares);
  if (!lifts.empty()) state.put_vector("lifts", lifts);
  state.put_vector("group_sizes", group_sizes);
  state.put_vector("emphasis", emphasis);
  return state;
}

Head Head::from_state(const State& state, Index n_features) {
  Head head;
  head.mean = state.vector<double>("mean", n_features);
  head.gain = state.vector<double>("gain", n_features);
  head.weights = state.matrix<double>("weights", n_features);
  head.bias = state.vector<double>("bias", head.n_outputs());
  head.spread = state.vector<double>("spread", head.n_outputs());
  head.sharpness = state.scalar<double>("sharpness");
  head.ridge = state.scalar<double>("ridge");
  head.has_classes = state.scalar<bool>("has_classes");
  head.is_tuned = state.scalar<bool>("is_tuned");
  if (state.has("class_shares")) {
    head.class_shares = state.vector<double>("class_shares", head.has_classes ? head.n_outputs() : 0);
  } else if (head.has_classes) {
    // Files of version 0.2 lack them. Least squares makes them the bias, which gradient steps hardly move.
    head.class_shares = head.bias;
  }
  for (double& share : head.class_shares) share = std::clamp(share, 0.0, 1.0);
  if (state.has("lifts")) head.lifts = state.vector<double>("lifts", head.n_outputs());
  if (state.has("group_sizes")) {
    head.group_sizes = state.vector<std::int64_t>("group_sizes");
    head.emphasis = state.vector<double>("emphasis", static_cast<Index>(head.group_sizes.size()));
  }
  const auto all_between = [](const auto& values, double high) {
    return std::all_of(values.begin(), values.end(),
                       [&](auto value) { return value > 0 && static_cast<double>(value) < high; });
  };
  require(all_between(head.group_sizes, static_cast<double>(n_features)) && head.n_codes(n_features) > 0 &&
              all_between(head.emphasis, HUGE_VAL) && all_between(head.spread, HUGE_VAL) &&
              head.sharpness > 0 && head.ridge > 0 && head.n_outputs() >= (head.has_classes ? 2 : 1),
          "the saved model's 'head' is out of range");
  return head;
}

}  // namespace fewatoms::detail::deep
