// Training a network: pretraining, the first head, and the two rules of fine-tuning.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "networks/deep/convolution_training.hpp"
#include "networks/deep/head.hpp"
#include "networks/deep/inputs.hpp"
#include "networks/deep/judge.hpp"
#include "networks/deep/stack.hpp"

namespace fewatoms::detail::deep {

template <class T>
struct Predictor {
  Stack<T> stack;
  Head head;
  /// Of the examples that any convolutions learned from.
  std::uint64_t fingerprint = 0;

  State state() const {
    State state = stack.state();
    state.put_part("head", head.state());
    if (stack.convolutions) state.put_scalar("fingerprint", fingerprint);
    return state;
  }

  static Predictor from_state(const DeepOptions& options, const State& state, Job& job) {
    Stack<T> stack = Stack<T>::from_state(options, state, job);
    Head head = Head::from_state(state.part("head"), stack.n_features());
    const std::uint64_t fingerprint = stack.convolutions ? state.scalar<std::uint64_t>("fingerprint") : 0;
    return {std::move(stack), std::move(head), fingerprint};
  }
};

/// The distinct labelled inputs in random order, of which the last are held out when a choice is to be made.
struct Examples : DistinctRows {
  /// Example i is input rows[i] of X, which must outlive this.
  Examples(const Inputs& X, const Targets& targets, std::uint64_t seed, Job& job);

  Index size() const { return outputs.rows; }
  WeightedRows targets(Index first, Index count) const {
    return WeightedRows(outputs.view(), weights.data()).middle_rows(first, count);
  }
  /// A hash of the inputs and their targets.
  std::uint64_t fingerprint(Job& job) const;

  const Inputs& X;
  Matrix<double> outputs;
  bool has_classes;
  double mean_weight = 1;
};

inline std::optional<State> recall(const Checkpoints& checkpoints, const std::string& name) {
  if (!checkpoints.load) return {};
  return checkpoints.load(name);
}

/// Room for the features of `count` inputs, which is refused if it could never fit.
MatrixView<float> reserve_features(Buffer<float>& buffer, Index count, Index n_features);

template <class T>
void compute_features(const Stack<T>& stack, const Inputs& X, const Index* rows, const View& view,
                      MatrixView<float> features, Job& job);

/// Learns from these rows of X. If `options` has no layers, it gets the default ones.
template <class T>
Stack<T> pretrain_stack(const Inputs& X, const std::vector<Index>& rows, DeepOptions& options,
                        const Checkpoints& checkpoints, const Execution& execution, Job& job);

/// Fits a head, and decides stack.mirror if the options leave it open.
template <class T>
Predictor<T> add_head(Stack<T> stack, const Examples& examples, const DeepOptions& options,
                      const Checkpoints& checkpoints, Job& job);

/// Room for the first layer's maps, if convolutions are to be tried.
template <class T>
std::optional<StoredMaps> reserve_maps(const Stack<T>& stack, Index n_examples, const DeepOptions& options);

/// Takes the maps of `example`, if they are wanted, from scratch.traces.
template <class T>
void store_maps(const Stack<T>& stack, Index example, PassScratch<T>& scratch, StoredMaps& maps);

/// Trains convolutions, and gives them the share of the scores that held-out examples ask for, if any.
template <class T>
Predictor<T> add_convolutions(Stack<T> stack, CheckedHead linear, StoredMaps& maps, const Examples& examples,
                              std::uint64_t seed, Job& job);

struct EpochReport {
  double training_loss = 0;
  Score validation;
  Matrix<double> held_scores;
};

/// What the rules of fine-tuning work on. The first n_train examples train, and the others validate.
template <class T>
struct Tuning {
  Predictor<T> predictor;
  const Examples& examples;
  const FinetuneOptions& options;
  Index n_train;
  Job& job;
  Head given_head = predictor.head;
  /// Whether that head is the least-squares fit of these very examples. It would then be flattered by the
  /// held-out ones, so the same fit without them stands in for it.
  bool has_own_examples = false;
  Judge judge{};
  /// As given, or as the rule chose them at its start.
  bool flip = false;
  Index shift = 0;

  Index n_held() const { return examples.size() - n_train; }
  WeightedRows held_targets() const { return examples.targets(n_train, n_held()); }
  EpochReport report(double training_loss, MatrixView<const float> held_features) const;

  // These take the features of all examples.

  /// Settles what the epochs start from and are judged against.
  EpochReport start(MatrixView<const float> features);
  EpochReport report(MatrixView<const float> features) const;
  /// The least-squares head for the first `count` examples: a new one if they are the network's own, and
  /// otherwise the given one, corrected. Any other rows calibrate it.
  Head solve_head(MatrixView<const float> features, Index count) const;
};

template <class T>
class TuningRule {
 public:
  virtual ~TuningRule() = default;

  /// Prepares the first epoch, and returns what Tuning::start did.
  virtual EpochReport start() = 0;
  /// Prepares a later epoch instead, from what state() gave after the one before.
  virtual void resume(const State& state) = 0;
  virtual EpochReport run_epoch(Index epoch) = 0;
  /// The predictor to keep if the latest epoch proves the best.
  virtual Predictor<T> result() const = 0;
  virtual State state() const = 0;
};

template <class T>
std::unique_ptr<TuningRule<T>> gradient_rule(Tuning<T>& tuning, std::uint64_t seed);
template <class T>
std::unique_ptr<TuningRule<T>> putback_rule(Tuning<T>& tuning);

template <class T>
LossGradient<T> loss_gradient(const Predictor<T>& predictor, const Examples& examples, Job& job);

/// Replaces `predictor` by the best of the epochs that the judge accepts, if any. `seed` draws the batches.
template <class T>
FinetuneHistory finetune(Predictor<T>& predictor, const DeepOptions& layout, const Examples& examples,
                         const FinetuneOptions& options, std::uint64_t seed, const Checkpoints& checkpoints,
                         Job& job);

}  // namespace fewatoms::detail::deep
