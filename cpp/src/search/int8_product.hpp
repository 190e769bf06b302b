// Bounds on the cosines between inputs and cells that do not learn, in 8-bit integers, at four times the
// speed of floats.
//
// Rows are taken relative to the cells' mean m, scaled as far as their sums allow, and rounded: a row is
// m + a, and rounding moves a by e. docs/internals/screening.md derives the bound.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "linalg/product.hpp"
#include "runtime/buffer.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// A product takes whole panels of cells, and whole tiles of inputs.
constexpr Index kBytePanel = 16;
constexpr Index kByteTile = 6;
/// The error of a product stays the same as rows grow wider, while chance cosines draw closer together.
constexpr Index kWidestByteRow = 2048;

/// How many words of four values a level's kernels take.
struct ByteLayout {
  Index row_words;
  Index panel_words;
};

/// How a row was rounded.
struct Rounding {
  float step;    ///< The value of the integer 1.
  float error;   ///< e
  float reach;   ///< ‖a‖ + e
  float common;  ///< At least ⟨m, a⟩.
};

/// The mean is padded with zeros to four values for each word.
template <class Level, class T>
struct Int8Kernels {
  static ByteLayout layout(Index width);
  /// Packs up to kBytePanel rows, with `words` as scratch for one. Returns their largest reach.
  static float pack_panel(MatrixView<const T> cells, const float* mean, std::int32_t* words,
                          std::int32_t* panel);
  static void round_inputs(MatrixView<const T> inputs, const float* mean, std::int32_t* words,
                           Rounding* roundings);
  /// Fills whole panels and tiles with the terms of the bound that depend on the cell.
  static void multiply(const std::int32_t* panels, const std::int32_t* words, const Rounding* roundings,
                       Index width, MatrixView<T> table, Lookahead ahead);
};

/// One thread's rounded inputs.
struct ByteInputs {
  Buffer<std::int32_t> words;
  Buffer<Rounding> roundings;
};

template <class T>
class ByteCells {
 public:
  /// Whether rounding `cells` is repaid by that many inputs.
  static bool pays(MatrixView<const T> cells, Index n_inputs);

  ByteCells(MatrixView<const T> cells, Job& job);

  /// Afterwards table(i, cell) + slack(rounded, i) is at least the cosine of input i with the cell. The
  /// table's memory must hold whole panels and tiles.
  void bound(MatrixView<const T> inputs, ByteInputs& rounded, MatrixView<T> table, Lookahead ahead) const;
  T slack(const ByteInputs& rounded, Index i) const {
    return mean_squared_ + rounded.roundings[i].common + rounded.roundings[i].error * longest_;
  }

 private:
  ByteLayout layout_;
  Buffer<std::int32_t> panels_;
  Buffer<float> mean_;
  float mean_squared_ = 0;
  float longest_ = 0;
};

}  // namespace fewatoms::detail
