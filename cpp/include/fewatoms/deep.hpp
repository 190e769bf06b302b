// The deep sparse-coded network of Gwon, Cha and Kung: layers that cut windows from a map, code them sparsely
// and pool the codes into the next map, under a linear head.
// An input is one row of height · width · channels values, in that order. A series has height 1.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fewatoms/coding.hpp"
#include "fewatoms/shapes.hpp"
#include "fewatoms/whitening.hpp"

namespace fewatoms {

/// The steps of a layer, in order. Before coding, windows are scaled to a mean length of 1 on the training
/// data, so a coder's settings do not depend on the input's units.
struct LayerOptions {
  Extent window;
  Extent stride;
  /// The map is cut into this many equal blocks, and no window crosses their borders.
  Extent blocks;
  /// If set, each window loses its mean and is divided by √(its variance + this · the mean such variance).
  std::optional<double> contrast_floor;
  std::optional<WhiteningOptions> whitening;
  Index n_atoms = 256;
  Coder coder = LassoOptions{0.1};
  Pooling pooling = Pooling::kMax;
  /// n positions make ⌈n / pool⌉ equal cells, which are the next layer's map.
  Extent pool;
  /// Takes the signed square root of pooled values, smoothed at zero.
  bool sqrt = false;
  /// If set, the codes are also pooled onto a grid of this many cells, for the head. Otherwise the head reads
  /// the last layer's map, and nothing of the others.
  std::optional<Extent> readout;
  /// Windows to pretrain on. The default grows with n_atoms.
  std::optional<Index> n_windows;
};

/// Layers sized for `n_samples` inputs of this shape.
std::vector<LayerOptions> default_layers(const MapShape& input, Index n_samples);

enum class PaperCoder : std::uint8_t { kLars, kOmp };

/// The published layers, for 32 × 32 colour images.
std::vector<LayerOptions> paper_layers(PaperCoder coder);

struct DeepOptions {
  MapShape input;
  std::vector<LayerOptions> layers;  ///< Empty for default_layers.
  /// Averages the features of each input and its left-right mirror image. If unset, fit decides on held-out
  /// rows, and pretrain does not mirror.
  std::optional<bool> mirror;
  /// The head's penalty on its squared weights, for standardized features. If unset, held-out rows decide.
  std::optional<double> ridge;
  std::uint64_t seed = 0;

  State state() const;
  static DeepOptions from_state(const State& state);
};

/// One row per input: a class from 0 to n_classes − 1, or, if n_classes is 0, any number of real values.
struct Targets {
  Samples values;
  Index n_classes = 0;
};

enum class FinetuneRule : std::uint8_t {
  kGradient,  ///< Adam on the exact gradient, for the dictionaries and the head together.
  kPutback,   ///< The paper's Algorithm 1. It keeps the codes of all inputs in memory.
};

struct FinetuneOptions {
  FinetuneRule rule = FinetuneRule::kGradient;
  Index n_epochs = 6;
  double validation_fraction = 0.1;
  /// About how far an atom, of length 1, moves in one step. 0 freezes the dictionaries.
  std::optional<double> learning_rate;
  /// Gradient rule: about how far the head's weights for one output move in a step, in units of its logits.
  /// Putback: the share of the head's error that the corrected features remove.
  std::optional<double> head_rate;
  // The rest are for the gradient rule alone.
  Index batch_size = 32;
  bool flip = false;  ///< Mirrors half of the inputs at random.
  Index shift = 0;    ///< Moves each input by up to this many positions, repeating its border.

  static FinetuneOptions from_state(const State& state);
};

/// Entry 0 is the start, and entry i follows epoch i. Losses are the cross-entropy for classes, and half the
/// squared error over each target's variance, averaged over the targets, otherwise.
struct FinetuneHistory {
  std::vector<double> training_loss;
  std::vector<double> validation_loss;
  std::vector<double> validation_accuracy;  ///< Zeros without classes.
  Index best_epoch = 0;
};

/// Where a long call leaves its finished stages, and looks for them first. A call that was cut short,
/// repeated with the same arguments and store, ends with the same bits. One store serves one call's
/// arguments.
struct Checkpoints {
  std::function<void(const std::string& name, State state)> save;
  std::function<std::optional<State>(const std::string& name)> load;
};

template <class T>
struct LossGradient {
  double loss = 0;                      ///< The mean over the inputs, as FinetuneHistory defines it.
  std::vector<Matrix<T>> dictionaries;  ///< Its derivative by each layer's atoms.
};

/// Scores are features · weights + bias.
template <class T>
struct LinearHead {
  Matrix<T> weights;  ///< (n_features, n_outputs)
  std::vector<T> bias;
  double ridge = 0;
};

/// What a layer has learned to do to a window before it codes it.
template <class T>
struct Preprocessing {
  double epsilon = 0;  ///< Is added to the window's variance, if the layer normalizes contrast.
  std::optional<Whitening<T>> whitening;
  T scale = 1;
};

/// A trained network. It is immutable: copies are cheap, and any number of threads may use one at once.
template <class T>
class DeepSparseNetwork {
 public:
  /// Learns the dictionaries layer by layer, without labels.
  static DeepSparseNetwork pretrain(const Samples& X, const DeepOptions& options,
                                    const Checkpoints& checkpoints = {}, const Execution& execution = {});
  /// Pretrains, then fits the head by one-vs-all least squares.
  static DeepSparseNetwork fit(const Samples& X, const Targets& targets, const DeepOptions& options,
                               const Checkpoints& checkpoints = {}, const Execution& execution = {});
  /// Goes on from this network, and returns that of the epoch that did best on held-out rows: this one,
  /// unless an epoch beat it by more than chance, and by more than the classes or values that `targets` lack
  /// could lose.
  DeepSparseNetwork finetuned(const Samples& X, const Targets& targets, const FinetuneOptions& options = {},
                              const Checkpoints& checkpoints = {}, const Execution& execution = {}) const;

  /// (X.rows, n_features): for each layer that is read out, its cells row by row, each with all atoms.
  Matrix<T> transform(const Samples& X, const Execution& execution = {}) const;
  /// (X.rows, n_outputs): the regression's values, or one score per class, of which the largest wins.
  Matrix<T> scores(const Samples& X, const Execution& execution = {}) const;
  /// The same in double precision, for a regression whose values lie far from zero for their spread.
  Matrix<double> precise_scores(const Samples& X, const Execution& execution = {}) const;
  /// The softmax of the scores, at a temperature that was fitted on held-out rows.
  Matrix<T> probabilities(const Samples& X, const Execution& execution = {}) const;
  LossGradient<T> gradient(const Samples& X, const Targets& targets, const Execution& execution = {}) const;

  /// With the layers and `mirror` as they were decided.
  const DeepOptions& options() const;
  Index n_features() const;
  /// (n_atoms, the length of a prepared window)
  const Matrix<T>& dictionary(Index layer) const;
  /// The atoms with the whitening undone: each row is a window of the layer's input map.
  Matrix<T> patterns(Index layer) const;
  Preprocessing<T> preprocessing(Index layer) const;
  LinearHead<T> head() const;
  /// Of the latest fine-tuning.
  const FinetuneHistory& history() const;

  State state() const;
  static DeepSparseNetwork from_state(const State& state);

 private:
  struct Impl;
  explicit DeepSparseNetwork(Impl impl);
  std::shared_ptr<const Impl> impl_;
};

}  // namespace fewatoms
