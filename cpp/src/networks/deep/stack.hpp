// The layers, and the way up through them: one input at a time, so that its windows and codes stay in cache.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "coding/encoder.hpp"
#include "networks/deep/pooling.hpp"
#include "networks/deep/windows.hpp"

namespace fewatoms::detail::deep {

template <class T>
struct Layer {
  Layer(std::shared_ptr<const Windows<T>> windows, Matrix<T> atoms, Job& job);
  static Layer from_state(const Geometry& geometry, const State& state, Job& job);

  const Geometry& geometry() const { return windows->geometry(); }
  Index n_features() const { return readout ? readout->shape().size() : 0; }
  State state() const;

  std::shared_ptr<const Windows<T>> windows;
  Matrix<T> atoms;
  Encoder<T> encoder;
  Pool<T> pool;
  std::optional<Pool<T>> readout;
};

/// The codes of one input in each layer.
template <class T>
using Trace = std::vector<SparseCodes<T>>;

/// One thread's memory for passes through a stack.
template <class T>
struct PassScratch {
  std::vector<T> row;                ///< The input as it was read.
  std::vector<std::vector<T>> maps;  ///< What each layer codes, starting with a view of the input.
  std::vector<T> view_features;
  Trace<T> traces[2];  ///< Of each view.
  WindowScratch<T> windows;
  typename Encoder<T>::Workspace coder;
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

  Index depth() const { return static_cast<Index>(layers.size()); }
  Index n_views() const { return mirror ? 2 : 1; }
  /// Where the features of `layer` start.
  Index feature_offset(Index layer) const;
  Index n_features() const { return feature_offset(depth()); }
  /// A rough cost of `count` inputs.
  double flops(Index count) const;

  /// Reads row `row` of X into scratch.row.
  void read(const Samples& X, Index row, PassScratch<T>& scratch) const;
  /// Makes scratch.maps[0] this view of scratch.row.
  void show(const View& view, PassScratch<T>& scratch) const;
  /// Codes scratch.maps[layer].
  void encode(Index layer, SparseCodes<T>& codes, PassScratch<T>& scratch, Job& job) const;
  /// Pools the codes of `layer` into scratch.maps[layer + 1].
  void pool(Index layer, const SparseCodes<T>& codes, PassScratch<T>& scratch) const;
  /// Rebuilds all of scratch.maps from a view's trace.
  void retrace(const View& view, const Trace<T>& trace, PassScratch<T>& scratch) const;
  /// Fills one trace per view of scratch.row.
  void trace(const View& view, Trace<T>* traces, PassScratch<T>& scratch, Job& job) const;
  /// The features that those traces give.
  void read_out(const Trace<T>* traces, T* features, PassScratch<T>& scratch) const;

  /// Calls use(i, features) in parallel for rows[i] of X, or row i without `rows`, and advances the job.
  void for_each_features(const Samples& X, const Index* rows, Index count, const View& view, Job& job,
                         const std::function<void(Index, const T*)>& use) const;

  /// Gives `layer` these atoms, scaled to unit length.
  void set_atoms(Index layer, Matrix<T> atoms, Job& job);

  State state() const;
  static Stack from_state(const DeepOptions& options, const State& state, Job& job);
};

}  // namespace fewatoms::detail::deep
