// The bidirectional network of Ji, Huang, Kenyon and Bettencourt: grids of cells that compete for each
// sample, driven by the input from below and by the label from above. Without labels it is a winner-take-all
// map. Cells are numbered row by row. Bad input throws std::invalid_argument, which names the argument.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "fewatoms/execution.hpp"
#include "fewatoms/sparse_codes.hpp"
#include "fewatoms/state.hpp"
#include "fewatoms/views.hpp"

namespace fewatoms {
namespace detail::bidirectional {

template <class T>
struct Network;

}  // namespace detail::bidirectional

struct Grid {
  Index rows = 0;
  Index cols = 0;

  Index cells() const { return rows * cols; }
};

enum class LearningRule : std::uint8_t {
  kContrastive,  ///< Draws in the best cells of the sample's class and pushes off their rivals. Needs labels.
  kPaper,        ///< The published rule: Eqs. 7 to 12, with the 3×3 lateral update.
};

struct BidirectionalOptions {
  /// One per hidden layer. If empty, fit sizes a single layer from the data, and a stream gets 50×50.
  /// Under the contrastive rule, such a layer grows with its stream and with the classes.
  std::vector<Grid> grids;
  /// The paper's α, in [0, 1]: one for all layers, or one each.
  std::vector<double> top_down{0.4};
  LearningRule rule = LearningRule::kContrastive;
  /// Passes that fit makes; 0 chooses from the data's size.
  Index n_epochs = 0;
  /// Whether fit takes the samples in a new random order in each pass.
  bool shuffle = true;
  std::uint64_t seed = 0;
  /// Whether all classes count the same in a prediction, whatever their samples and weights.
  bool balanced = false;

  // The rest belongs to the paper's rule; the contrastive rule refuses any change to it.

  /// Multiplies the rate of Eq. 11, as inputs of length √learning_rate would.
  double learning_rate = 1;
  /// The neighbours' learning rate relative to the winner's, in [0, 1].
  double lateral = 1;
  /// Whether a neighbour learns with the winner's response instead of its own.
  bool shared_response = false;
  /// The paper's L. Above 1 it needs a single hidden layer.
  Index n_nonzero = 1;
  /// If not empty, the network starts on these smaller grids and grows after `pretrain_samples` samples. fit
  /// grows halfway at the latest.
  std::vector<Grid> pretrain_grids;
  std::int64_t pretrain_samples = 0;

  void validate() const;
  State state() const;
  static BidirectionalOptions from_state(const State& state);
};

/// One class number per sample, each below n_classes. The default means no labels, which needs top_down = 0.
struct Labels {
  const std::int32_t* values = nullptr;
  Index size = 0;
  Index n_classes = 0;
  /// How much each sample counts; null for all alike. A sample of weight 0 is left out.
  const double* weights = nullptr;

  void validate() const;
};

/// For each sample, its best cells in descending order and their cosines with it. Where a layer has too few
/// cells in use, the cell is −1.
template <class T>
struct Winners {
  Matrix<std::int32_t> cells;
  Matrix<T> cosines;
};

/// Means over the samples that are not zero.
struct MapErrors {
  double quantization = 0;  ///< The distance from the unit-length sample to its winner.
  double topographic = 0;   ///< The share of samples whose two best cells do not touch.
};

/// What the cells of one layer have seen. Cells not yet in use have zeros, and the class −1.
struct CellSummary {
  std::vector<std::int64_t> updates;
  std::vector<std::int32_t> classes;
  Matrix<double> class_probabilities;  ///< Eq. 13, (cells, classes).
  std::vector<double> entropies;       ///< Eq. 14, in nats.
};

/// T is float or double. Any number of threads may call the const methods at once.
template <class T>
class BidirectionalNetwork {
 public:
  /// An empty network, for partial_fit.
  BidirectionalNetwork(Index n_features, const BidirectionalOptions& options);
  BidirectionalNetwork(BidirectionalNetwork&&) noexcept;
  BidirectionalNetwork& operator=(BidirectionalNetwork&&) noexcept;
  BidirectionalNetwork(const BidirectionalNetwork& other);
  BidirectionalNetwork& operator=(const BidirectionalNetwork&) = delete;
  ~BidirectionalNetwork();

  static BidirectionalNetwork fit(const Samples& X, const Labels& y, const BidirectionalOptions& options,
                                  const Execution& execution = {});

  /// Learns the rows in order; y.n_classes may rise from call to call. The result does not depend on how a
  /// stream is cut into calls. A call that is refused or cancelled changes nothing.
  void partial_fit(const Samples& X, const Labels& y = {}, const Execution& execution = {});
  /// Replaces the samples that partial_fit keeps for rehearsal with blends of several, as fit does by itself.
  void forget_samples(const Execution& execution = {});

  /// (samples, classes)
  Matrix<T> predict_proba(const Samples& X, const Execution& execution = {}) const;
  /// Of equally probable classes, the one of lowest rank wins. By default a class's rank is its number.
  std::vector<std::int32_t> predict(const Samples& X, const Execution& execution = {},
                                    const std::vector<std::int32_t>& ranks = {}) const;

  /// The `count` cells of `layer` that respond most to the input alone.
  Winners<T> winners(const Samples& X, Index count = 1, Index layer = 0,
                     const Execution& execution = {}) const;
  /// Under the paper's rule: n_nonzero coefficients per row, with X ≈ codes · weights(0).
  SparseCodes<T> encode(const Samples& X, const Execution& execution = {}) const;
  MapErrors errors(const Samples& X, const Execution& execution = {}) const;

  /// One input per label, drawn by descending from the label through every layer.
  Matrix<T> imagine(const Labels& y, std::uint64_t seed, const Execution& execution = {}) const;

  /// Bottom-up weights, a row per cell. They have unit length, except that the contrastive rule gives its
  /// first layer in the input's own units.
  Matrix<T> weights(Index layer) const;
  /// A row per cell: over the classes or, in a lower layer under the paper's rule, over the cells above.
  Matrix<T> top_down_weights(Index layer) const;
  CellSummary summary(Index layer) const;

  /// Those that training began with, and the grid that it chose.
  const BidirectionalOptions& options() const;
  /// The grids now in use, which are the small ones during pretraining.
  std::vector<Grid> grids() const;
  Index n_features() const;
  Index n_classes() const;
  std::int64_t n_samples_seen() const;

  State state() const;
  static BidirectionalNetwork from_state(const State& state);

 private:
  using Network = detail::bidirectional::Network<T>;
  explicit BidirectionalNetwork(std::unique_ptr<Network> network);

  std::unique_ptr<Network> network_;
};

}  // namespace fewatoms
