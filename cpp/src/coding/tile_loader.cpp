#include "coding/tile_loader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

void require_signals(const Samples& X, const char* name, const Known& known, Index n_features) {
  require_valid(X, name);
  require(X.cols == n_features, name, " has ", X.cols, " features, but the atoms of D have ", n_features);
  if (!known) return;
  require(known->rows == X.rows && known->cols == X.cols, "known has shape (", known->rows, ", ", known->cols,
          "), but ", name, " has shape (", X.rows, ", ", X.cols, ")");
  require_valid(*known, "known");
}

template <class T>
Tile<T>& TileLoader<T>::load(const PreparedDictionary<T>& dictionary, const Samples& X, const char* name,
                             const Known& known, Index first, Index count) {
  tile_.atoms = dictionary.atoms();
  tile_.size = count;
  tile_.epsilon = std::numeric_limits<T>::epsilon();
  tile_.last_resort = false;
  tile_.values = padded_rows(values_, count, X.cols, tile_.atoms.unit.stride);
  if (known) {
    hide_missing(X, name, *known, first);
  } else {
    read_rows(X, first, tile_.values, name);
  }
  dispatch([&](auto level) { TileKernels<decltype(level), T>::normalize_signals(tile_); });
  if (known) describe_observed(dictionary);
  return tile_;
}

template <class T>
void TileLoader<T>::hide_missing(const Samples& X, const char* name, const Samples& known, Index first) {
  const MatrixView<T> masks = padded_rows(masks_, tile_.size, X.cols, tile_.values.stride);
  read_rows(known, first, masks, "known");
  convert_rows(X.middle_rows(first, tile_.size), tile_.values);
  for (Index i = 0; i < tile_.size; ++i) {
    T* mask = masks.row(i);
    T* values = tile_.values.row(i);
    for (Index j = 0; j < X.cols; ++j) {
      const T value = values[j];
      values[j] = mask[j] != 0 ? value : 0;
      mask[j] = mask[j] != 0 ? 1 : 0;
    }
    require(std::all_of(values, values + X.cols, [](T value) { return std::isfinite(value); }), name,
            " contains NaN or infinity at a known position in row ", first + i);
  }
}

template <class T>
void TileLoader<T>::describe_observed(const PreparedDictionary<T>& dictionary) {
  const Index n_atoms = tile_.atoms.padded_count;
  const MatrixView<T> masks(masks_.data(), tile_.size, tile_.values.cols, tile_.values.stride);
  const MatrixView<T> stretches(observed_.reserve(2 * tile_.size * n_atoms), tile_.size, n_atoms,
                                2 * n_atoms);
  multiply<T>(masks, dictionary.squares(), stretches);
  for (Index i = 0; i < tile_.size; ++i) {
    T* stretch = stretches.row(i);
    T* lengths = stretch + n_atoms;
    dispatch([&](auto level) {
      TileKernels<decltype(level), T>::measure_observed(tile_.atoms, stretch, lengths);
    });
    tile_.signals[i].mask = masks.row(i);
    tile_.signals[i].stretch = stretch;
    tile_.signals[i].relative_lengths = lengths;
  }
}

template class TileLoader<float>;
template class TileLoader<double>;

}  // namespace fewatoms::detail
