// Winners among cells of few weights. There the product is cheap beside the cost of finding each input's best
// cell in it, so each lane of a vector takes one input through both.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "linalg/product.hpp"
#include "runtime/buffer.hpp"
#include "search/winner.hpp"

namespace fewatoms::detail {

constexpr Index kWidestNarrowRow = 128;

/// The shortest rows are narrow however many cells there are, longer ones only in a small layer.
constexpr bool is_narrow(Index n_cells, Index width) {
  constexpr Index kAlwaysNarrow = 32;
  constexpr Index kFewWeights = 16384;
  return width <= (n_cells * width <= kFewWeights ? kWidestNarrowRow : kAlwaysNarrow);
}

/// How far behind the best cell in a product another may be, and yet have the larger cosine.
template <class T>
struct Margins {
  T int16;
  T exact;  ///< For a product in T.
};

template <class T>
struct NarrowScratch {
  Buffer<std::int32_t> words;
  Buffer<T> table;
};

template <class Level, class T>
struct NarrowKernels {
  /// winners[i] is the first cell whose WinnerKernels::dot with input i is largest. Rows are unit or zero.
  static void find_winners(MatrixView<const T> cells, MatrixView<const T> inputs, Margins<T> margins,
                           NarrowScratch<T>& scratch, Lookahead ahead, Cell* winners);
};

}  // namespace fewatoms::detail
