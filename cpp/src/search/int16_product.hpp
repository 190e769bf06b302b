// Approximate cosines between cells and a block of inputs, in 16-bit integers, at twice the speed of floats.
// All rows must have a length of at most about 1, which keeps the sums within 32 bits.
// docs/internals/screening.md derives their error.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "search/winner.hpp"

namespace fewatoms::detail {

/// The most inputs, and the most cells, in one product.
constexpr Index kInt16Inputs = 96;
constexpr Index kInt16Cells = 80;
/// A value is rounded to a multiple of 1 / kInt16Scale.
constexpr float kInt16Scale = 30000;

/// The words that Int16Kernels::pack writes for rows of `width` values, two to a word.
constexpr Index int16_pairs(Index width) { return (width + 31) / 32 * 16 * kInt16Inputs; }

/// Cells first, first + 1, ..., or those in `list` if it is not null.
struct CellRange {
  const Cell* list;
  Index first;
  Index count;
};

template <class Level, class T>
struct Int16Kernels {
  static void pack(MatrixView<const T> inputs, std::int32_t* packed);
  /// table(i, cell) ≈ ⟨input i, row `cell` of `rows`⟩, for i from first_input up to table.rows.
  static void multiply(MatrixView<const T> rows, CellRange cells, const std::int32_t* packed,
                       Index first_input, MatrixView<T> table);
};

}  // namespace fewatoms::detail
