#include "coding/tile_loader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {
namespace {

struct LimitColumn {
  const char* name;
  std::optional<Samples> PerSignal::* column;
  double Limits::* limit;
};

constexpr LimitColumn kLimitColumns[] = {
    {"alpha", &PerSignal::alpha, &Limits::alpha},
    {"max_squared_error", &PerSignal::max_squared_error, &Limits::max_squared_error},
    {"max_l1", &PerSignal::max_l1, &Limits::max_l1},
    {"n_nonzero", &PerSignal::n_nonzero, &Limits::n_nonzero}};

void require_shape(const Samples& values, Index rows, Index cols, const char* name) {
  require(values.rows == rows && values.cols == cols, name, " has shape (", values.rows, ", ", values.cols,
          "), but (", rows, ", ", cols, ") is needed");
  if (cols != 0) require_valid(values, name);
}

}  // namespace

void require_per_signal(const PerSignal& each, Index n_signals, Index n_atoms, const Method& method) {
  for (const auto& [name, column, limit] : kLimitColumns) {
    const std::optional<Samples>& values = each.*column;
    if (!values) continue;
    require(method.state().has(name), name, " is given for each signal, but the coder does not use it");
    require_shape(*values, n_signals, 1, name);
  }
  if (each.exclude) require_shape(*each.exclude, n_signals, each.exclude->cols, "exclude");
  if (!each.weights) return;
  require(method.takes_weights(), "this coder takes no weights");
  require_shape(*each.weights, n_signals, n_atoms, "weights");
}

void require_signals(const Samples& X, const char* name, const Known& known, Index n_features) {
  require_valid(X, name);
  require(X.cols == n_features, name, " has ", X.cols, " features, but the atoms of D have ", n_features);
  if (!known) return;
  require(known->rows == X.rows && known->cols == X.cols, "known has shape (", known->rows, ", ", known->cols,
          "), but ", name, " has shape (", X.rows, ", ", X.cols, ")");
  require_valid(*known, "known");
}

template <class T>
Tile<T>& TileLoader<T>::load(const PreparedDictionary<T>& dictionary, const Signals& signals, Index first,
                             Index count) {
  const auto& [X, known, each, name, skipped] = signals;
  tile_.atoms = dictionary.atoms();
  tile_.size = count;
  tile_.epsilon = std::numeric_limits<T>::epsilon();
  tile_.last_resort = false;
  tile_.values = padded_rows(values_, count, X.cols, tile_.atoms.unit.stride);
  if (known) {
    hide_missing(X, name, *known, first);
  } else {
    read_rows(X, first - skipped, tile_.values, name);
  }
  dispatch([&](auto level) { TileKernels<decltype(level), T>::normalize_signals(tile_); });
  if (known) describe_observed(dictionary);
  read_limits(each, first);
  if (each.exclude) exclude_atoms(*each.exclude, first);
  if (each.weights) weigh_atoms(*each.weights, first);
  return tile_;
}

template <class T>
void TileLoader<T>::read_limits(const PerSignal& each, Index first) {
  for (const auto& [name, column, limit] : kLimitColumns) {
    const std::optional<Samples>& values = each.*column;
    if (!values) continue;
    const bool is_count = limit == &Limits::n_nonzero;
    read_rows(*values, first, MatrixView<double>(numbers_.reserve(tile_.size), tile_.size, 1), name);
    for (Index i = 0; i < tile_.size; ++i) {
      const double value = numbers_[i];
      require(is_count ? value >= 1 && value == std::floor(value) : value >= 0, name,
              is_count ? " must be a whole number, at least 1" : " must not be negative", ", got ", value,
              " for row ", first + i);
      tile_.signals[i].limits.*limit =
          is_count ? std::min(value, static_cast<double>(tile_.atoms.count)) : value;
    }
  }
}

template <class T>
T* TileLoader<T>::own_lengths(Index row) {
  return lengths_.reserve(tile_.size * tile_.atoms.padded_count) + row * tile_.atoms.padded_count;
}

template <class T>
void TileLoader<T>::exclude_atoms(const Samples& exclude, Index first) {
  const Index width = exclude.cols;
  if (width == 0) return;
  read_rows(exclude, first, MatrixView<double>(numbers_.reserve(tile_.size * width), tile_.size, width),
            "exclude");
  std::int32_t* atoms = excluded_.reserve(tile_.size * width);
  for (Index i = 0; i < tile_.size; ++i, atoms += width) {
    Signal<T>& signal = tile_.signals[i];
    T* lengths = own_lengths(i);
    std::copy_n(signal.relative_lengths, tile_.atoms.padded_count, lengths);
    for (Index k = 0; k < width; ++k) {
      const double atom = numbers_[i * width + k];
      require(atom >= 0 && atom < static_cast<double>(tile_.atoms.count) && atom == std::floor(atom),
              "exclude must hold atoms from 0 to ", tile_.atoms.count - 1, ", got ", atom, " in row ",
              first + i);
      atoms[k] = static_cast<std::int32_t>(atom);
      lengths[atoms[k]] = 0;
    }
    signal.relative_lengths = lengths;
    signal.excluded = atoms;
    signal.n_excluded = width;
  }
}

template <class T>
void TileLoader<T>::weigh_atoms(const Samples& weights, Index first) {
  const Index size = tile_.atoms.padded_count;
  const MatrixView<T> rows =
      padded_rows(weights_, weights.row_bytes == 0 ? 1 : tile_.size, weights.cols, size);
  convert_rows(weights.middle_rows(first, rows.rows), rows);
  for (Index i = 0; i < tile_.size; ++i) {
    Signal<T>& signal = tile_.signals[i];
    signal.weights = rows.row(std::min(i, rows.rows - 1));
    T* lengths = own_lengths(i);
    const bool valid = dispatch(
        [&](auto level) { return TileKernels<decltype(level), T>::apply_weights(signal, size, lengths); });
    require(valid, "weights must not be negative or NaN, but are in row ", first + i);
  }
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
