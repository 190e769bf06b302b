// The deep sparse-coded network of Gwon, Cha and Kung: layers that cut windows from a map, code them sparsely
// and pool the codes into the next map, under a head that is linear in them, but for a few convolutions.
// An input is one row of height · width · channels values, in that order. A series has height 1.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "fewatoms/coding.hpp"
#include "fewatoms/shapes.hpp"
#include "fewatoms/whitening.hpp"

namespace fewatoms {

/// One input per row, or series of unequal length. It refers to the values, and copies none.
struct Inputs {
  Inputs() = default;
  template <class Rows, class = std::enable_if_t<std::is_convertible_v<const Rows&, Samples>>>
  Inputs(const Rows& rows) : values(rows) {}
  template <class T>
  Inputs(const T* data, Index rows, Index cols) : values(data, rows, cols) {}
  /// `steps` is (the steps of all series, channels), and series i runs from starts[i] up to starts[i + 1].
  /// Each gets as many windows as one of the network's own length, spread evenly over it.
  Inputs(const Samples& steps, std::vector<Index> starts) : values(steps), starts(std::move(starts)) {}

  Index size() const { return starts.empty() ? values.rows : static_cast<Index>(starts.size()) - 1; }

  Samples values;
  std::vector<Index> starts;
};

/// What a sample with two axes is.
enum class Layout : std::uint8_t {
  kImage,      ///< (height, width)
  kTimeFirst,  ///< (time, channels)
  kTimeLast,   ///< (channels, time), which must be transposed for the network.
};

/// Judges from `shape`, and from the axes along which neighbours in the rows of X are alike.
Layout guess_layout(const Samples& X, Extent shape);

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
  /// Reads the network's input, as the first layer does. The layer before it then counts as a last one.
  bool from_input = false;
  /// For a layer that reads a series: the distance between the steps of a window,
  Index dilation = 1;
  /// and whether each of them is the mean of that many steps.
  bool smooth = false;
  /// For the first layer. If set, the head also reads each channel's mean on a grid of this many cells, and
  /// its overall level, deviation and roughness.
  std::optional<Extent> levels;
};

/// Layers sized for `n_samples` inputs of this shape.
std::vector<LayerOptions> default_layers(const MapShape& input, Index n_samples);

enum class PaperCoder : std::uint8_t { kLars, kOmp };

/// The published layers, for 32 × 32 colour images.
std::vector<LayerOptions> paper_layers(PaperCoder coder);

struct DeepOptions {
  MapShape input;
  std::vector<LayerOptions> layers;  ///< Empty for default_layers.
  /// Averages the features of each input and its left-right mirror image. If unset, fit mirrors images where
  /// that is clearly better, and pretrain does not.
  std::optional<bool> mirror;
  /// The head's penalty on its squared weights, for standardized features. If unset, held-out rows decide.
  std::optional<double> ridge;
  std::uint64_t seed = 0;
  /// Gives each of several channels a mean of 0 and a deviation of 1 on the training data.
  bool scale_channels = true;
  /// Also trains a small convolutional network on the first layer's map, and gives it the share of the scores
  /// that held-out rows ask for. If unset, the default layers do so for 5,000 images or more.
  std::optional<bool> convolutions{};

  State state() const;
  static DeepOptions from_state(const State& state);
};

/// One row per input: a class from 0 to n_classes − 1, or, if n_classes is 0, any number of real values.
struct Targets {
  Samples values;
  Index n_classes = 0;
  /// One per input, or none. An input of weight 2 counts exactly as two copies of it do.
  std::vector<double> weights{};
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
  /// Mirrors half of the inputs at random. If unset, it does where the network reads mirror images as well.
  std::optional<bool> flip;
  /// Moves each input by up to this many positions, repeating its border. If unset, it is 1 or 0 likewise.
  std::optional<Index> shift;

  static FinetuneOptions from_state(const State& state);
};

/// Entry 0 is the start, and entry i follows epoch i. Losses are the cross-entropy for classes, and half the
/// squared error over each target's variance, averaged over the targets, otherwise.
struct FinetuneHistory {
  std::vector<double> training_loss;
  std::vector<double> validation_loss;
  std::vector<double> validation_accuracy;  ///< Zeros without classes.
  Index best_epoch = 0;
  bool flip = false;  ///< As it was given or chosen, like `shift`.
  Index shift = 0;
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

/// Scores are features · weights + bias, plus the outputs of any convolutions.
template <class T>
struct LinearHead {
  Matrix<T> weights;  ///< (n_features, n_outputs)
  std::vector<T> bias;
  double ridge = 0;
};

/// Each column becomes (value − offset) · gain. If it is empty, it changes nothing.
struct ColumnScale {
  std::vector<double> offsets;
  std::vector<double> gains;

  /// In place, for rows that lie end to end.
  template <class T>
  void apply(std::vector<T>& rows) const {
    for (std::size_t first = 0; !gains.empty() && first < rows.size(); first += gains.size()) {
      for (std::size_t c = 0; c < gains.size(); ++c) {
        rows[first + c] = static_cast<T>((rows[first + c] - offsets[c]) * gains[c]);
      }
    }
  }
};

/// What a layer has learned to do to a window before it codes it.
template <class T>
struct Preprocessing {
  double epsilon = 0;  ///< Is added to the window's variance, if the layer normalizes contrast.
  std::optional<Whitening<T>> whitening;
  T scale = 1;
  ColumnScale channels{};  ///< Comes first, in a layer that reads the input.
  /// With `levels`: what standardizes the channels for them, and then the three measures of each channel.
  ColumnScale level_channels{};
  ColumnScale level_measures{};
};

/// A trained network. It is immutable: copies are cheap, and any number of threads may use one at once.
template <class T>
class DeepSparseNetwork {
 public:
  /// Learns the dictionaries layer by layer, without labels.
  static DeepSparseNetwork pretrain(const Inputs& X, const DeepOptions& options,
                                    const Checkpoints& checkpoints = {}, const Execution& execution = {});
  /// Pretrains, then fits the head by one-vs-all least squares.
  static DeepSparseNetwork fit(const Inputs& X, const Targets& targets, const DeepOptions& options,
                               const Checkpoints& checkpoints = {}, const Execution& execution = {});
  /// Goes on from this network, and returns that of the epoch that did best on held-out rows: this one,
  /// unless an epoch beat it by more than chance, and by more than the classes or values that `targets` lack
  /// could lose.
  DeepSparseNetwork finetuned(const Inputs& X, const Targets& targets, const FinetuneOptions& options = {},
                              const Checkpoints& checkpoints = {}, const Execution& execution = {}) const;

  /// (inputs, n_features): for each layer that is read out, its cells row by row, each with all atoms. Any
  /// levels come last.
  Matrix<T> transform(const Inputs& X, const Execution& execution = {}) const;
  /// (inputs, n_outputs): the regression's values, or one score per class, of which the largest wins.
  Matrix<T> scores(const Inputs& X, const Execution& execution = {}) const;
  /// The same in double precision, for a regression whose values lie far from zero for their spread.
  Matrix<double> precise_scores(const Inputs& X, const Execution& execution = {}) const;
  /// The softmax of the scores, at a temperature that was fitted on held-out rows.
  Matrix<T> probabilities(const Inputs& X, const Execution& execution = {}) const;
  LossGradient<T> gradient(const Inputs& X, const Targets& targets, const Execution& execution = {}) const;

  /// With the layers and `mirror` as they were decided.
  const DeepOptions& options() const;
  Index n_features() const;
  /// (n_atoms, the length of a prepared window)
  const Matrix<T>& dictionary(Index layer) const;
  /// The atoms with the whitening undone: each row is a window of the layer's input map.
  Matrix<T> patterns(Index layer) const;
  Preprocessing<T> preprocessing(Index layer) const;
  LinearHead<T> head() const;
  /// Of the convolutions, if they have a share: a row for each value of a window, and one for the bias.
  std::vector<Matrix<T>> kernels() const;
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
