#include "networks/deep/head.hpp"

#include <algorithm>
#include <cmath>

#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail::deep {
namespace {

Index largest(const double* values, Index size) { return std::max_element(values, values + size) - values; }

}  // namespace

Outputs read_outputs(const Targets& targets, const std::vector<Index>& rows) {
  const auto count = static_cast<Index>(rows.size());
  require_valid(targets.values, "y");
  require(targets.values.rows == count, "y has ", targets.values.rows, " rows, but X has ", count);
  require(targets.n_classes == 0 || targets.n_classes >= 2, "y must have at least 2 classes, got ",
          targets.n_classes, " class");
  require_memory(
      8 * static_cast<double>(count) * static_cast<double>(targets.values.cols + targets.n_classes),
      "the targets");
  Matrix<double> values(count, targets.values.cols);
  gather_rows(targets.values, rows.data(), values.view(), "y");
  if (targets.n_classes == 0) return {std::move(values), false};
  require(values.cols == 1, "y must have one column of classes, got ", values.cols);
  Matrix<double> one_hot(count, targets.n_classes);
  for (Index i = 0; i < count; ++i) {
    const double label = values(i, 0);
    require(label >= 0 && label < static_cast<double>(targets.n_classes) && label == std::floor(label),
            "y must hold classes from 0 to ", targets.n_classes - 1, ", got ", label);
    one_hot(i, static_cast<Index>(label)) = 1;
  }
  return {std::move(one_hot), true};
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

Score Head::evaluate(const Matrix<double>& scores, MatrixView<const double> targets) const {
  const Index width = n_outputs();
  std::vector<double> row(width);
  Score sum;
  for (Index i = 0; i < scores.rows; ++i) {
    for (Index c = 0; c < width; ++c) {
      row[c] = scores(i, c);
      sum.squared_error += std::pow((row[c] - targets(i, c)) / spread[c], 2);
    }
    if (has_classes) sum.accuracy += targets(i, largest(row.data(), width));
    sum.loss += differentiate(row.data(), targets.row(i));
  }
  const auto count = static_cast<double>(std::max<Index>(scores.rows, 1));
  return {sum.loss / count, sum.accuracy / count, sum.squared_error / count};
}

void Head::calibrate(const Matrix<double>& scores, MatrixView<const double> targets) {
  if (!has_classes || scores.rows == 0) return;
  // As in Platt's scaling, a trace of every label keeps a few flawless rows from claiming certainty.
  const double doubt = 1 / static_cast<double>(scores.rows + 2);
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
        slope += (row[c] - target) * scores(i, c);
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
  const bool spreads_out =
      std::all_of(head.spread.begin(), head.spread.end(), [](double s) { return s > 0; });
  require(
      spreads_out && head.sharpness > 0 && head.ridge > 0 && head.n_outputs() >= (head.has_classes ? 2 : 1),
      "the saved model's 'head' is out of range");
  return head;
}

}  // namespace fewatoms::detail::deep
