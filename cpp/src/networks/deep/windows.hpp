// What a layer does before it codes: cutting, contrast normalization, whitening and scaling, and the ways
// back.
#pragma once

#include <optional>
#include <stdexcept>

#include "linalg/product.hpp"
#include "networks/deep/geometry.hpp"

namespace fewatoms::detail::deep {

template <class T>
struct WindowScratch {
  Buffer<T> windows;
  Buffer<T> signals;
  Buffer<T> changes;
};

template <class T>
MatrixView<T> view_in(Buffer<T>& buffer, Index rows, Index cols) {
  return {buffer.reserve(rows * cols), rows, cols};
}

/// Copies the window at `position` of `map`. `width` is that of a series of another length than the input's.
template <class T>
void cut_window(const Geometry& geometry, const T* map, Index position, T* window, Index width = 0);

/// The refusal of a sample whose windows are all alike.
struct NothingToLearn : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// Turns the windows of a map into signals for the coder. It is immutable, so threads share it.
template <class T>
class Windows {
 public:
  /// Learns from `sample`, one window per row, and replaces it by its signals.
  Windows(const Geometry& geometry, Matrix<T>& sample, const Execution& execution);
  Windows(const Geometry& geometry, const State& state);

  const Geometry& geometry() const { return geometry_; }
  Preprocessing<T> preprocessing() const { return {epsilon_, whitening_, scale_}; }
  Index signal_size() const { return whitening_ ? whitening_->n_outputs() : geometry_.window_size(); }

  /// Calls visit(first position, signals) for all windows of `map`, a tile at a time.
  template <class Visit>
  void for_each_tile(const T* map, WindowScratch<T>& scratch, const Visit& visit, Index width = 0) const {
    const Index total = geometry_.n_positions();
    const Index tile = ceil_div(total, ceil_div(total, kTile));
    for (Index first = 0; first < total; first += tile) {
      visit(first, signals(map, first, total - first < tile ? total - first : tile, width, scratch));
    }
  }

  /// Adds to `map_gradient` the derivative that follows from `signals_gradient`, that of the tile from
  /// `first` on.
  void add_derivative(const T* map, Index first, MatrixView<const T> signals_gradient, T* map_gradient,
                      WindowScratch<T>& scratch) const;
  /// Adds to `sums` the changes to the tile's windows that would change its signals by `corrections`.
  void add_correction(const T* map, Index first, MatrixView<const T> corrections, T* sums,
                      WindowScratch<T>& scratch) const;
  /// Undoes the whitening and the scaling of differences between signals.
  void unwhiten(MatrixView<const T> differences, MatrixView<T> windows) const;

  State state() const;

 private:
  static constexpr Index kTile = 192;

  MatrixView<const T> signals(const T* map, Index first, Index count, Index width,
                              WindowScratch<T>& scratch) const;
  void pack_matrices();

  Geometry geometry_;
  double epsilon_ = 0;
  std::optional<Whitening<T>> whitening_;
  T scale_ = 1;
  PackedMatrix<T> forward_;   ///< The whitening matrix,
  PackedMatrix<T> backward_;  ///< and its transpose.
};

}  // namespace fewatoms::detail::deep
