// A bidirectional network for images, with a layer of local receptive fields before its grids.
// An image is one row of height · width · channels values, by default in that order.
// Bad input throws std::invalid_argument, which names the argument.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "fewatoms/bidirectional.hpp"
#include "fewatoms/shapes.hpp"

namespace fewatoms {
namespace detail::local {

class Layer;

}  // namespace detail::local

struct LocalOptions {
  MapShape image;
  /// Keeps the layer even for small images, and where the training images do better whole.
  bool always = false;
  /// Whether a row holds one whole channel after another.
  bool channels_first = false;

  /// Whether images of this shape can get a layer. If not, the network is a BidirectionalNetwork.
  bool allows_layer() const;
  void validate() const;
  State state() const;
  static LocalOptions from_state(const State& state);
};

/// The cells that compete for each window.
struct LocalFilters {
  Grid grid;
  MapShape window;
  Matrix<float> weights;  ///< A unit row per cell, over the values of a whitened window.
};

/// T, float or double, is the precision of the grids. The methods are those of BidirectionalNetwork, and
/// `layer` counts the grids. Any number of threads may call the const methods at once.
template <class T>
class LocalNetwork {
 public:
  /// An empty network, for partial_fit.
  LocalNetwork(const LocalOptions& local, const BidirectionalOptions& options);

  /// It keeps no image.
  static LocalNetwork fit(const Samples& X, const Labels& y, const LocalOptions& local,
                          const BidirectionalOptions& options, const Execution& execution = {});

  /// Until the layer has settled, the images are kept, and all is learned afresh whenever their number has
  /// doubled. The result does not depend on how a stream is cut into calls. A call that is refused or
  /// cancelled changes nothing.
  void partial_fit(const Samples& X, const Labels& y, const Execution& execution = {});
  /// Also drops the images that an unsettled layer keeps.
  void forget_samples(const Execution& execution = {});
  /// Whether partial_fit may learn afresh if it is given this many images.
  bool relearns_within(Index n_images) const;

  Matrix<T> predict_proba(const Samples& X, const Execution& execution = {}) const;
  std::vector<std::int32_t> predict(const Samples& X, const Execution& execution = {},
                                    const std::vector<std::int32_t>& ranks = {}) const;
  Winners<T> winners(const Samples& X, Index count = 1, Index layer = 0,
                     const Execution& execution = {}) const;
  MapErrors errors(const Samples& X, const Execution& execution = {}) const;

  /// One image per label.
  Matrix<T> imagine(const Labels& y, std::uint64_t seed, const Execution& execution = {}) const;
  /// Those of layer 0 are the images that its cells stand for.
  Matrix<T> weights(Index layer) const;
  Matrix<T> top_down_weights(Index layer) const { return network_.top_down_weights(layer); }
  CellSummary summary(Index layer) const { return network_.summary(layer); }

  /// Whether there is a local layer. If not, the grids take whole images.
  bool is_local() const { return layer_ != nullptr; }
  /// These two need a local layer.
  LocalFilters filters() const;
  /// What the layer hands to the first grid, a row per image.
  Matrix<float> features(const Samples& X, const Execution& execution = {}) const;

  const BidirectionalOptions& options() const { return network_.options(); }
  std::vector<Grid> grids() const { return network_.grids(); }
  Index n_features() const { return local_.image.size(); }
  Index n_classes() const { return network_.n_classes(); }
  std::int64_t n_samples_seen() const { return n_forgotten_ + network_.n_samples_seen(); }

  State state() const;
  /// Also takes the state of a BidirectionalNetwork, whose inputs stay whole.
  static LocalNetwork from_state(const State& state);

 private:
  using LayerPointer = std::shared_ptr<const detail::local::Layer>;

  /// The images that an unsettled layer has seen, but for those of weight 0.
  struct Kept {
    Matrix<T> images;
    std::vector<std::int32_t> classes;
    std::vector<double> weights;

    void add(const Samples& X, const Labels& y, Index row);
    Labels labels(Index n_classes) const { return {classes.data(), images.rows, n_classes, weights.data()}; }
  };

  LocalNetwork(const LocalOptions& local, BidirectionalOptions options, LayerPointer layer,
               BidirectionalNetwork<T> network);
  /// The network after X, which brings the kept images to next_relearning_.
  LocalNetwork relearned(const Samples& X, const Labels& y, const Execution& execution) const;
  /// Notes images that were learned, but are not kept.
  void count_unkept(const std::vector<std::int32_t>& classes);
  /// Whether the first `count` images of `kept` have as many of each class as were not kept.
  bool outnumber_unkept(const Kept& kept, Index count) const;
  void learn(const Samples& X, const Labels& y, const Execution& execution);

  LocalOptions local_;
  BidirectionalOptions options_;  ///< As given, without the grid that training chose.
  LayerPointer layer_;
  BidirectionalNetwork<T> network_;
  Index next_relearning_ = 0;  ///< As a number of kept images; 0 once the layer has settled.
  Kept kept_;
  std::vector<std::int64_t> unkept_;  ///< For each class, until the layer has settled.
  std::int64_t n_forgotten_ = 0;      ///< The unkept images that later ones have replaced.
};

}  // namespace fewatoms
