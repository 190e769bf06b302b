// Fine-tuning by Adam on the exact gradient, with rates that fall linearly to zero.
#include <algorithm>
#include <cmath>

#include "networks/deep/backpropagation.hpp"
#include "runtime/check.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::deep {
namespace {

constexpr double kLearningRate = 0.02;
constexpr double kHeadRate = 0.02;

// Adam's running moments for one array of parameters.
struct Adam {
  std::vector<double> first;
  std::vector<double> second;

  // Moves each value by about `rate` at most. `step` counts from 1.
  template <class T>
  void descend(std::vector<T>& values, const std::vector<T>& gradient, double rate, double step) {
    constexpr double kFirstDecay = 0.9;
    constexpr double kSecondDecay = 0.999;
    constexpr double kTiny = 1e-12;
    first.resize(values.size());
    second.resize(values.size());
    const double pace =
        rate * std::sqrt(1 - std::pow(kSecondDecay, step)) / (1 - std::pow(kFirstDecay, step));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double slope = gradient[i];
      first[i] += (1 - kFirstDecay) * (slope - first[i]);
      second[i] += (1 - kSecondDecay) * (slope * slope - second[i]);
      values[i] -= static_cast<T>(pace * first[i] / (std::sqrt(second[i]) + kTiny));
    }
  }
};

// Atoms keep their length, so only the part of the gradient across each atom counts.
template <class T>
void remove_radial_part(const Matrix<T>& atoms, Matrix<T>& gradient) {
  for (Index k = 0; k < atoms.rows; ++k) {
    T along = 0;
    for (Index j = 0; j < atoms.cols; ++j) along += atoms(k, j) * gradient(k, j);
    for (Index j = 0; j < atoms.cols; ++j) gradient(k, j) -= along * atoms(k, j);
  }
}

template <class T>
class GradientRule final : public TuningRule<T> {
 public:
  GradientRule(Tuning<T>& tuning, std::uint64_t seed)
      : tuning_(tuning),
        learning_rate_(tuning.options.learning_rate.value_or(kLearningRate)),
        batch_size_(std::min(tuning.options.batch_size, tuning.n_train)),
        random_{seed},
        backpropagate_(tuning.examples, learning_rate_ == 0, tuning.job),
        moments_(tuning.predictor.stack.depth() + 2) {}

  EpochReport start() override {
    Buffer<float> buffer;
    const MatrixView<const float> features = features_from(0, {}, "coding", buffer);
    EpochReport report = tuning_.start(features);
    Head& head = tuning_.predictor.head;
    // Small steps would take many epochs to follow data that have moved far, and least squares takes one.
    if (!tuning_.has_own_examples && tuning_.options.head_rate.value_or(kHeadRate) > 0) {
      head = tuning_.solve_head(features, tuning_.n_train);
      if (!tuning_.judge.is_convinced && !tuning_.report(features).validation.beats(report.validation)) {
        head = tuning_.given_head;
      }
    }
    head.is_tuned = true;
    choose_views(features.middle_rows(tuning_.n_train, tuning_.n_held()));
    return report;
  }

  EpochReport run_epoch(Index epoch) override {
    const Index n_train = tuning_.n_train;
    const auto n_batches = static_cast<double>(ceil_div(n_train, batch_size_));
    const double n_steps = n_batches * static_cast<double>(tuning_.options.n_epochs);
    double step = n_batches * static_cast<double>(epoch);
    const std::vector<Index> order = random_.permutation(n_train);
    double loss = 0;
    tuning_.job.begin("fine-tuning", n_train);
    for (Index first = 0; first < n_train; first += batch_size_) {
      std::vector<Shown> batch(std::min(batch_size_, n_train - first));
      for (std::size_t i = 0; i < batch.size(); ++i) batch[i] = {order[first + i], draw_view()};
      BatchGradient<T> gradient = backpropagate_(tuning_.predictor, batch);
      loss += gradient.stack.loss * static_cast<double>(batch.size());
      // Adam's first steps follow a single batch at full size, so the rates start low.
      constexpr double kWarmUp = 0.03;
      const double pace = std::min((step + 1) / (kWarmUp * n_steps), 1 - step / n_steps);
      step += 1;
      descend(gradient, pace, step);
    }
    Buffer<float> buffer;
    return tuning_.report(loss / static_cast<double>(n_train),
                          features_from(n_train, {}, "validating", buffer));
  }

  Predictor<T> result() const override { return tuning_.predictor; }

  State state() const override {
    State state;
    state.put_scalar("random", random_.state);
    for (std::size_t i = 0; i < moments_.size(); ++i) {
      state.put_vector(join("first", i), moments_[i].first);
      state.put_vector(join("second", i), moments_[i].second);
    }
    return state;
  }

  void resume(const State& state) override {
    random_.state = state.scalar<std::uint64_t>("random");
    for (std::size_t i = 0; i < moments_.size(); ++i) {
      moments_[i] = {state.vector<double>(join("first", i)), state.vector<double>(join("second", i))};
    }
  }

 private:
  MatrixView<const float> features_from(Index first, const View& view, const char* stage,
                                        Buffer<float>& buffer) const {
    const Examples& examples = tuning_.examples;
    const Stack<T>& stack = tuning_.predictor.stack;
    const MatrixView<float> features = reserve_features(buffer, examples.size() - first, stack.n_features());
    tuning_.job.begin(stage, features.rows);
    compute_features(stack, examples.X, &examples.rows[first], view, features, tuning_.job);
    return features;
  }

  // A view is fit to learn from if the labels still hold in it. The network then keeps most of its lead over
  // a constant guess on held-out inputs that are shown so.
  void choose_views(MatrixView<const float> held_features) {
    const auto error = [&](MatrixView<const float> features) {
      return tuning_.report(0, features).validation.squared_error;
    };
    const WeightedRows targets = tuning_.held_targets();
    const double plain = error(held_features);
    const double lead =
        tuning_.predictor.head.evaluate(repeated(targets.means(), targets.rows), targets).squared_error -
        plain;
    const auto keeps_labels = [&](const View& view) {
      Buffer<float> buffer;
      return lead > 0 &&
             error(features_from(tuning_.n_train, view, "trying views", buffer)) < plain + lead / 5;
    };
    const Stack<T>& stack = tuning_.predictor.stack;
    const FinetuneOptions& options = tuning_.options;
    tuning_.flip =
        options.flip ? *options.flip : stack.input.height > 1 && !stack.mirror && keeps_labels({true});
    tuning_.shift = options.shift ? *options.shift : Index{keeps_labels({false, 1, 1})};
  }

  View draw_view() {
    const auto offset = [&](Index size) {
      const Index reach = std::min(tuning_.shift, size - 1);
      return random_.below(2 * reach + 1) - reach;
    };
    const MapShape& input = tuning_.predictor.stack.input;
    return {tuning_.flip && random_.below(2) == 1, offset(input.height), offset(input.width)};
  }

  void descend(BatchGradient<T>& gradient, double pace, double step) {
    auto& [stack, head, fingerprint] = tuning_.predictor;
    const double head_rate = pace * tuning_.options.head_rate.value_or(kHeadRate) / head.sharpness /
                             std::sqrt(static_cast<double>(head.n_features()));
    moments_[0].descend(head.weights.values, gradient.weights_gradient.values, head_rate, step);
    moments_[1].descend(head.bias, gradient.bias_gradient, head_rate, step);
    for (Index layer = 0; learning_rate_ > 0 && layer < stack.depth(); ++layer) {
      Matrix<T> atoms = stack.layers[layer].atoms;
      Matrix<T>& atoms_gradient = gradient.stack.dictionaries[layer];
      remove_radial_part(atoms, atoms_gradient);
      const double rate = pace * learning_rate_ / std::sqrt(static_cast<double>(atoms.cols));
      moments_[layer + 2].descend(atoms.values, atoms_gradient.values, rate, step);
      stack.set_atoms(layer, std::move(atoms), tuning_.job);
    }
  }

  Tuning<T>& tuning_;
  double learning_rate_;
  Index batch_size_;
  Random random_;
  Backpropagation<T> backpropagate_;
  std::vector<Adam> moments_;  // Of the head's weights, its bias, and each layer's atoms.
};

}  // namespace

template <class T>
std::unique_ptr<TuningRule<T>> gradient_rule(Tuning<T>& tuning, std::uint64_t seed) {
  return std::make_unique<GradientRule<T>>(tuning, seed);
}

template std::unique_ptr<TuningRule<float>> gradient_rule(Tuning<float>&, std::uint64_t);
template std::unique_ptr<TuningRule<double>> gradient_rule(Tuning<double>&, std::uint64_t);

}  // namespace fewatoms::detail::deep
