// The layers, and the way up through them: one input at a time, so that its windows and codes stay in cache.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "coding/encoder.hpp"
#include "networks/deep/convolutions.hpp"
#include "networks/deep/levels.hpp"
#include "networks/deep/pooling.hpp"
#include "networks/deep/windows.hpp"

namespace fewatoms::detail::deep {

/// A series may be longer or shorter than `shape` says.
template <class T>
Index width_of(const std::vector<T>& map, const MapShape& shape) {
  return static_cast<Index>(map.size()) / (shape.height * shape.channels);
}

template <class T>
struct Layer {
  Layer(std::shared_ptr<const Windows<T>> windows, Matrix<T> atoms, Job& job);
  static Layer from_state(const Geometry& geometry, const State& state, Job& job);

  const Geometry& geometry() const { return windows->geometry(); }
  Index n_features() const { return readout ? readout->shape().size() : 0; }
  State state() const;

  /// Calls visit(first position, signals) for all windows of `map`, a tile at a time.
  template <class Visit>
  void for_each_tile(const std::vector<T>& map, WindowScratch<T>& scratch, const Visit& visit) const {
    windows->for_each_tile(map.data(), scratch, visit, width_of(map, geometry().input));
  }

  std::shared_ptr<const Windows<T>> windows;
  Matrix<T> atoms;
  Encoder<T> encoder;
  Pool<T> pool;
  std::optional<Pool<T>> readout;
};

/// What the stack makes of one view of an input.
template <class T>
struct Trace {
  std::vector<SparseCodes<T>> codes;  ///< In each layer.
  std::vector<double> levels;
};

/// One thread's memory for passes through a stack.
template <class T>
struct PassScratch {
  std::vector<T> row;                ///< The input, with its channels scaled.
  std::vector<T> shown;              ///< A view of it.
  std::vector<std::vector<T>> maps;  ///< What each layer codes.
  std::vector<T> view_features;
  Trace<T> traces[2];  ///< Of each view.
  WindowScratch<T> windows;
  typename Encoder<T>::Workspace coder;
  ConvolutionScratch<T> convolutions;
};

/// An input moved down and to the right, and then perhaps mirrored.
struct View {
  bool mirrored = false;
  Index down = 0;
  Index right = 0;

  /// This view for the number 0, and its mirror image for 1.
  View numbered(Index number) const { return {mirrored != (number == 1), down, right}; }
};

template <class T>
class Stack {
 public:
  MapShape input;
  bool mirror = false;
  std::vector<Layer<T>> layers;
  ColumnScale channels{};
  std::optional<Levels> levels{};
  /// They read the first layer's map, and their outputs are the last features.
  std::shared_ptr<const Convolutions<T>> convolutions{};

  Index depth() const { return static_cast<Index>(layers.size()); }
  Index n_views() const { return mirror ? 2 : 1; }
  /// Where the features of `layer` start.
  Index feature_offset(Index layer) const;
  /// Those that were learned without labels, which are all that a caller sees.
  Index n_plain_features() const { return feature_offset(depth()) + (levels ? levels->n_features() : 0); }
  Index n_features() const { return n_plain_features() + (convolutions ? convolutions->n_outputs() : 0); }
  MapShape first_map() const { return layers[0].pool.shape(); }
  /// Whether another layer reads the map of this one.
  bool has_above(Index layer) const {
    return layer + 1 < depth() && !layers[layer + 1].geometry().reads_input();
  }
  /// A rough cost of `count` inputs.
  double flops(Index count) const;

  /// Reads row `row` of X into scratch.row.
  void read(const Inputs& X, Index row, PassScratch<T>& scratch) const;
  /// Makes scratch.shown this view of scratch.row.
  void show(const View& view, PassScratch<T>& scratch) const;
  /// Codes scratch.maps[layer].
  void encode(Index layer, SparseCodes<T>& codes, PassScratch<T>& scratch, Job& job) const;
  /// Makes the map of a layer, which may be the next one to be learned, from scratch.shown or the codes
  /// below.
  void feed(const Geometry& geometry, const Trace<T>& trace, PassScratch<T>& scratch) const;
  /// Rebuilds all of scratch.maps from a view's trace.
  void retrace(const View& view, const Trace<T>& trace, PassScratch<T>& scratch) const;
  /// Fills one trace per view of scratch.row.
  void trace(const View& view, Trace<T>* traces, PassScratch<T>& scratch, Job& job) const;
  /// Puts the first layer's map into scratch.convolutions.
  void pool_first(const Trace<T>& trace, PassScratch<T>& scratch) const;
  /// The features that those traces give.
  void read_out(const Trace<T>* traces, T* features, PassScratch<T>& scratch) const;

  /// Calls use(i, features, scratch) in parallel for rows[i] of X, or row i without `rows`, and advances the
  /// job.
  void for_each_features(const Inputs& X, const Index* rows, Index count, const View& view, Job& job,
                         const std::function<void(Index, const T*, PassScratch<T>&)>& use) const;

  /// Gives `layer` these atoms, scaled to unit length.
  void set_atoms(Index layer, Matrix<T> atoms, Job& job);

  State state() const;
  static Stack from_state(const DeepOptions& options, const State& state, Job& job);
};

}  // namespace fewatoms::detail::deep
