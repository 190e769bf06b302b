// Winners among cells of few weights. There the product is cheap beside the cost of finding each input's best
// cell in it, so each lane of a vector takes one input through both.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "runtime/buffer.hpp"
#include "search/winner.hpp"

namespace fewatoms::detail {

/// Rows of up to this many values are narrow, however many cells there are.
constexpr Index kNarrowRow = 32;
/// So are those of up to this many, in a layer of up to that many weights.
constexpr Index kWidestNarrowRow = 128;
constexpr Index kFewWeights = 16384;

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
                           NarrowScratch<T>& scratch, Cell* winners);
};

}  // namespace fewatoms::detail
