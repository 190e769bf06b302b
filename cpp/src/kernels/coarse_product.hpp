// Approximate cosines between cells and a block of inputs, in 16-bit integers, at twice the speed of floats.
// All rows must have a length of at most about 1, which keeps the sums within 32 bits.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "kernels/winner.hpp"

namespace fewatoms::detail {

/// The most inputs, and the most cells, in one product.
constexpr Index kCoarseInputs = 96;
constexpr Index kCoarseCells = 80;
/// A value is rounded to a multiple of 1 / kCoarseScale.
constexpr float kCoarseScale = 30000;

/// The words that CoarseKernels::pack writes for rows of `width` values, two to a word.
constexpr Index coarse_words(Index width) { return (width + 15) / 16 * 8 * kCoarseInputs; }

/// Cells first, first + 1, ..., or those in `list` if it is not null.
struct CellRange {
  const Cell* list;
  Index first;
  Index count;
};

template <class Level, class T>
struct CoarseKernels {
  static void pack(MatrixView<const T> inputs, std::int32_t* packed);
  /// table(i, cell) ≈ ⟨input i, row `cell` of `rows`⟩, for i from first_input up to table.rows.
  static void multiply(MatrixView<const T> rows, CellRange cells, const std::int32_t* packed,
                       Index first_input, MatrixView<T> table);
};

}  // namespace fewatoms::detail
