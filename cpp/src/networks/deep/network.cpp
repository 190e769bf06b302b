// The public face of the network: checks on the way in, and its state.
#include <algorithm>

#include "input/samples.hpp"
#include "networks/deep/saving.hpp"
#include "networks/deep/training.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"

namespace fewatoms {
namespace {

namespace deep = detail::deep;

using deep::Examples;
using deep::Head;
using deep::Predictor;
using detail::Job;
using detail::require;

constexpr const char* kModelName = "DeepSparseNetwork";

// Bad input is refused before the first long stage rather than during the last.
template <class T>
void check_training_rows(const Inputs& X, const MapShape& input, Job& job) {
  detail::require_rows(X.values, "X");
  deep::require_shape(X, input);
  deep::require_finite_inputs<T>(X, job);
}

// For the features of `count` inputs, under layers that are trained on X.
void require_room_for_features(DeepOptions options, const Inputs& X, Index count) {
  if (options.layers.empty()) options.layers = default_layers(options.input, X.size());
  double n_features = 0;
  for (const deep::Geometry& geometry : deep::lay_out(options)) {
    const Extent cells = geometry.readout.value_or(Extent{0, 0});
    n_features += static_cast<double>(cells.height * cells.width * geometry.options.n_atoms);
  }
  detail::require_memory(n_features * static_cast<double>(count) * sizeof(float), "the features of X");
}

}  // namespace

template <class T>
struct DeepSparseNetwork<T>::Impl {
  DeepOptions options;
  Predictor<T> predictor;  // Its head has no outputs after pretraining alone.
  FinetuneHistory history;
  std::uint64_t n_finetunings = 0;

  bool has_head() const { return predictor.head.n_outputs() > 0; }

  const Head& head() const {
    require(has_head(), "the network has no head: it was pretrained without targets");
    return predictor.head;
  }

  const deep::Layer<T>& layer(Index number) const {
    const Index depth = predictor.stack.depth();
    require(number >= 0 && number < depth, "layer must be from 0 to ", depth - 1, ", got ", number);
    return predictor.stack.layers[number];
  }

  // The model's own seed orders them, so every fine-tuning on the same rows holds out the same ones.
  Examples examples(const Inputs& X, const Targets& targets, Job& job) const {
    const Index expected = head().has_classes ? head().n_outputs() : 0;
    require(targets.n_classes == expected, "y has ", targets.n_classes, " classes, but the head has ",
            expected);
    check_training_rows<T>(X, options.input, job);
    Examples result(X, targets, options.seed, job);
    require(result.outputs.cols == head().n_outputs(), "y has ", result.outputs.cols,
            " columns, but the head has ", head().n_outputs(), " outputs");
    return result;
  }

  // Calls fill(features, row of the result) for each row of X.
  template <class Value, class Fill>
  Matrix<Value> map_rows(const Inputs& X, Index width, const Execution& execution, const Fill& fill) const {
    deep::require_shape(X, options.input);
    detail::require_memory(static_cast<double>(X.size()) * static_cast<double>(width) * sizeof(Value),
                           "the result");
    Matrix<Value> result(X.size(), width);
    Job job(execution);
    job.begin("coding", X.size());
    predictor.stack.for_each_features(
        X, nullptr, X.size(), {}, job,
        [&](Index i, const T* features, auto& /*scratch*/) { fill(features, result.row(i)); });
    return result;
  }

  template <class Value>
  Matrix<Value> predict(const Inputs& X, bool as_probabilities, const Execution& execution) const {
    return map_rows<Value>(X, head().n_outputs(), execution, [&](const T* features, Value* row) {
      std::vector<double> scores(predictor.head.n_outputs());
      predictor.head.score(features, scores.data());
      if (as_probabilities) predictor.head.to_probabilities(scores.data());
      std::copy(scores.begin(), scores.end(), row);
    });
  }
};

template <class T>
DeepSparseNetwork<T>::DeepSparseNetwork(Impl impl) {
  impl.options.mirror = impl.predictor.stack.mirror;
  if (impl.predictor.stack.convolutions) impl.options.convolutions = true;
  impl_ = std::make_shared<const Impl>(std::move(impl));
}

template <class T>
DeepSparseNetwork<T> DeepSparseNetwork<T>::pretrain(const Inputs& X, const DeepOptions& options,
                                                    const Checkpoints& checkpoints,
                                                    const Execution& execution) {
  Impl impl;
  impl.options = options;
  require_room_for_features(options, X, 1);
  Job job(execution);
  check_training_rows<T>(X, options.input, job);
  const std::vector<Index> rows = deep::distinct_rows(X, {}, {}, options.seed, job).rows;
  impl.predictor.stack = deep::pretrain_stack<T>(X, rows, impl.options, checkpoints, execution, job);
  return DeepSparseNetwork(std::move(impl));
}

template <class T>
DeepSparseNetwork<T> DeepSparseNetwork<T>::fit(const Inputs& X, const Targets& targets,
                                               const DeepOptions& options, const Checkpoints& checkpoints,
                                               const Execution& execution) {
  Impl impl;
  impl.options = options;
  require_room_for_features(options, X, X.size());
  Job job(execution);
  check_training_rows<T>(X, options.input, job);
  const Examples examples(X, targets, options.seed, job);
  deep::Stack<T> stack = deep::pretrain_stack<T>(X, examples.rows, impl.options, checkpoints, execution, job);
  impl.predictor = deep::add_head(std::move(stack), examples, options, checkpoints, job);
  return DeepSparseNetwork(std::move(impl));
}

template <class T>
DeepSparseNetwork<T> DeepSparseNetwork<T>::finetuned(const Inputs& X, const Targets& targets,
                                                     const FinetuneOptions& options,
                                                     const Checkpoints& checkpoints,
                                                     const Execution& execution) const {
  Job job(execution);
  const Examples examples = impl_->examples(X, targets, job);
  Impl impl = *impl_;
  const std::uint64_t seed = impl.options.seed + ++impl.n_finetunings;
  impl.history = deep::finetune(impl.predictor, impl.options, examples, options, seed, checkpoints, job);
  return DeepSparseNetwork(std::move(impl));
}

template <class T>
Matrix<T> DeepSparseNetwork<T>::transform(const Inputs& X, const Execution& execution) const {
  const Index width = n_features();
  return impl_->template map_rows<T>(X, width, execution,
                                     [&](const T* features, T* row) { std::copy_n(features, width, row); });
}

template <class T>
Matrix<T> DeepSparseNetwork<T>::scores(const Inputs& X, const Execution& execution) const {
  return impl_->template predict<T>(X, false, execution);
}

template <class T>
Matrix<double> DeepSparseNetwork<T>::precise_scores(const Inputs& X, const Execution& execution) const {
  return impl_->template predict<double>(X, false, execution);
}

template <class T>
Matrix<T> DeepSparseNetwork<T>::probabilities(const Inputs& X, const Execution& execution) const {
  require(impl_->head().has_classes, "a regression has no probabilities");
  return impl_->template predict<T>(X, true, execution);
}

template <class T>
LossGradient<T> DeepSparseNetwork<T>::gradient(const Inputs& X, const Targets& targets,
                                               const Execution& execution) const {
  Job job(execution);
  return deep::loss_gradient(impl_->predictor, impl_->examples(X, targets, job), job);
}

template <class T>
const DeepOptions& DeepSparseNetwork<T>::options() const {
  return impl_->options;
}

template <class T>
Index DeepSparseNetwork<T>::n_features() const {
  return impl_->predictor.stack.n_plain_features();
}

template <class T>
const Matrix<T>& DeepSparseNetwork<T>::dictionary(Index layer) const {
  return impl_->layer(layer).atoms;
}

template <class T>
Matrix<T> DeepSparseNetwork<T>::patterns(Index layer) const {
  const deep::Layer<T>& chosen = impl_->layer(layer);
  Matrix<T> result(chosen.atoms.rows, chosen.geometry().window_size());
  chosen.windows->unwhiten(chosen.atoms.view(), result.view());
  return result;
}

template <class T>
Preprocessing<T> DeepSparseNetwork<T>::preprocessing(Index layer) const {
  const deep::Stack<T>& stack = impl_->predictor.stack;
  Preprocessing<T> steps = impl_->layer(layer).windows->preprocessing();
  if (stack.layers[layer].geometry().reads_input()) steps.channels = stack.channels;
  if (layer == 0 && stack.levels) {
    steps.level_channels = stack.levels->channels;
    steps.level_measures = stack.levels->measures;
  }
  return steps;
}

template <class T>
LinearHead<T> DeepSparseNetwork<T>::head() const {
  const Head& head = impl_->head();
  LinearHead<T> result{{n_features(), head.n_outputs()}, {}, head.ridge};
  for (Index c = 0; c < head.n_outputs(); ++c) {
    double bias = head.bias[c] * head.spread[c];
    for (Index j = 0; j < head.n_features(); ++j) {
      const double weight = head.gain[j] * head.weights(j, c) * head.spread[c];
      if (j < result.weights.rows) result.weights(j, c) = static_cast<T>(weight);
      bias -= head.mean[j] * weight;
    }
    result.bias.push_back(static_cast<T>(bias));
  }
  return result;
}

template <class T>
std::vector<Matrix<T>> DeepSparseNetwork<T>::kernels() const {
  const Head& head = impl_->head();
  const auto& convolutions = impl_->predictor.stack.convolutions;
  if (!convolutions) return {};
  std::vector<Matrix<T>> result = convolutions->kernels();
  const Matrix<T>& last = convolutions->kernels().back();
  result.back() = {last.rows, head.n_outputs()};
  for (Index i = 0; i < last.rows; ++i) {
    for (Index k = 0, j = n_features(); k < last.cols; ++k, ++j) {
      for (Index c = 0; c < head.n_outputs(); ++c)
        result.back()(i, c) +=
            static_cast<T>(last(i, k) * head.gain[j] * head.weights(j, c) * head.spread[c]);
    }
  }
  return result;
}

template <class T>
const FinetuneHistory& DeepSparseNetwork<T>::history() const {
  return impl_->history;
}

template <class T>
State DeepSparseNetwork<T>::state() const {
  State state = impl_->has_head() ? impl_->predictor.state() : impl_->predictor.stack.state();
  state.texts["model"] = kModelName;
  state.put_part("options", impl_->options.state());
  state.put_part("history", deep::history_state(impl_->history));
  state.put_scalar("n_finetunings", impl_->n_finetunings);
  return state;
}

template <class T>
DeepSparseNetwork<T> DeepSparseNetwork<T>::from_state(const State& state) {
  require(state.text("model") == kModelName, "the saved model is not a ", kModelName);
  const Execution execution;
  Job job(execution);
  Impl impl;
  impl.options = DeepOptions::from_state(state.part("options"));
  impl.options.mirror = state.scalar<bool>("options.mirror");  // Training has decided it.
  if (state.has("head.weights")) {
    impl.predictor = Predictor<T>::from_state(impl.options, state, job);
  } else {
    impl.predictor.stack = deep::Stack<T>::from_state(impl.options, state, job);
  }
  impl.history = deep::history_from_state(state.part("history"));
  impl.n_finetunings = state.scalar<std::uint64_t>("n_finetunings");
  return DeepSparseNetwork(std::move(impl));
}

template class DeepSparseNetwork<float>;
template class DeepSparseNetwork<double>;

}  // namespace fewatoms
