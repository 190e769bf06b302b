// A small convolutional network on the pooled codes of a first layer. It gives the head what no linear
// function of pooled codes can: which atoms occur together, and in what arrangement.
#pragma once

#include <vector>

#include "fewatoms/deep.hpp"
#include "linalg/product.hpp"

namespace fewatoms::detail::deep {

/// Multiplies the windows of a map, each with a last value of 1, by a kernel, and pools the results.
struct Stage {
  MapShape input;
  Extent window;
  Extent padding;  ///< Of zeros, on both sides.
  Extent positions;
  MapShape output;
  bool takes_means = false;  ///< Of all positions, in place of each cell's maxima.
  bool rectifies = true;

  Index window_size() const { return window.height * window.width * input.channels; }
  Index n_positions() const { return positions.height * positions.width; }
};

std::vector<Stage> plan_stages(const MapShape& map, Index n_outputs);

/// One thread's memory for a few maps.
template <class T>
struct ConvolutionScratch {
  /// What the way back needs of a stage.
  struct Kept {
    Buffer<T> windows;
    Buffer<T> units;
    std::vector<T> pooled;
  };

  std::vector<T> values;  ///< What goes in and what comes out.
  std::vector<Kept> kept;
  PackedMatrix<T> packed;
};

/// It is immutable, so threads share it.
template <class T>
class Convolutions {
 public:
  /// Kernel i has a row for each value of a window of stage i, and one for the bias.
  Convolutions(const MapShape& map, std::vector<Matrix<T>> kernels);
  static Convolutions from_state(const MapShape& map, const State& state);
  State state() const;

  const std::vector<Matrix<T>>& kernels() const { return kernels_; }
  Index n_outputs() const { return kernels_.back().cols; }
  Index n_weights() const;
  /// Of one map's way up.
  double flops() const;

  /// Replaces the maps in scratch.values, any number end to end, by their outputs.
  void apply(ConvolutionScratch<T>& scratch) const;
  /// After apply, takes a derivative by the outputs in scratch.values. Adds that by the kernels to
  /// `kernels_gradient`, end to end, or if that is null leaves the derivative by the maps in scratch.values.
  void differentiate(ConvolutionScratch<T>& scratch, T* kernels_gradient) const;

 private:
  std::vector<Stage> stages_;
  std::vector<Matrix<T>> kernels_;
  std::vector<PackedMatrix<T>> forward_;
  std::vector<PackedMatrix<T>> backward_;  ///< The transposes, without the bias.
};

}  // namespace fewatoms::detail::deep
