#include "search/narrow_product.hpp"

#include "linalg/lookahead.simd.hpp"
#include "search/int16_product.hpp"
#include "simd/integers.simd.hpp"
#include "simd/scans.simd.hpp"

namespace fewatoms::detail {
namespace {

constexpr int kVectors = 2;
constexpr int kTileCells = 5;
constexpr Index kStep = kLanes<float>;

// A `Word` is a value of T, or a pair of 16-bit integers.
template <class Word>
constexpr Index kGroup = kVectors * kLanes<Word>;

// The products of a group of inputs with all cells, and which cells come near each input's largest.
template <class Word>
class Contenders {
 public:
  // A row of `columns` has one word of each input.
  [[gnu::flatten]] Contenders(MatrixView<const Word> cells, const Word* columns, Word margin, Word* table,
                              Lookahead& ahead)
      : table_(table), n_cells_(cells.rows) {
    Vec<Word> floors[kVectors];
    unroll<kVectors>([&](auto v) { floors[v] = broadcast(std::numeric_limits<Word>::lowest()); });
    for (Index first = 0; first < cells.rows; first += kTileCells) {
      fetch_some(ahead, cells.cols / 4 + 1);
      multiply_tile(cells, first, columns, table + first * kGroup<Word>, floors);
    }

    Vec<LaneInt<Word>> counts[kVectors] = {};
    Vec<LaneInt<Word>> leaders[kVectors] = {};
    Vec<LaneInt<Word>> number = {};
    unroll<kVectors>([&](auto v) { floors[v] -= margin; });
    for (Index cell = 0; cell < cells.rows; ++cell, number += 1) {
      unroll<kVectors>([&](auto v) {
        const auto near = load(table + cell * kGroup<Word> + v * kLanes<Word>) > floors[v];
        counts[v] -= near;
        leaders[v] |= near & number;
      });
    }
    unroll<kVectors>([&](auto v) {
      store(floors_ + v * kLanes<Word>, floors[v]);
      store(counts_ + v * kLanes<Word>, counts[v]);
      store(leaders_ + v * kLanes<Word>, leaders[v]);
    });
  }

  // How many cells come near, for the first `n_inputs`, beyond the one that each has.
  Index surplus(Index n_inputs) const {
    Index total = -n_inputs;
    for (Index i = 0; i < n_inputs; ++i) total += counts_[i];
    return total;
  }

  template <class T>
  void decide(MatrixView<const T> cells, MatrixView<const T> inputs, Cell* winners) const {
    for (Index i = 0; i < inputs.rows; ++i) winners[i] = static_cast<Cell>(leaders_[i]);
    for (Index first = 0; first < inputs.rows; first += kLanes<Word>) {
      const Index count = minimum(kLanes<Word>, inputs.rows - first);
      const unsigned close = lane_bits(load(counts_ + first) > 1) & ((1U << count) - 1);
      if (close == 0) continue;
      T best[kLanes<Word>];
      for (T& cosine : best) cosine = -kInfinity<T>;
      for (Cell cell = 0; cell < n_cells_; ++cell) {
        unsigned bits = close & lane_bits(load(table_ + cell * kGroup<Word> + first) > load(floors_ + first));
        for (; bits != 0; bits &= bits - 1) {
          const int lane = __builtin_ctz(bits);
          const T cosine =
              WinnerKernels<ThisLevel, T>::dot(cells.row(cell), inputs.row(first + lane), cells.cols);
          if (cosine <= best[lane]) continue;
          best[lane] = cosine;
          winners[first + lane] = cell;
        }
      }
    }
  }

 private:
  // For kTileCells cells, the last of which may repeat. Raises `tops` to their products.
  static void multiply_tile(MatrixView<const Word> cells, Index first, const Word* columns, Word* target,
                            Vec<Word> (&tops)[kVectors]) {
    const Word* weights[kTileCells];
    Vec<Word> sums[kTileCells][kVectors];
    unroll<kTileCells>([&](auto c) {
      weights[c] = cells.row(minimum(first + c, cells.rows - 1));
      unroll<kVectors>([&](auto v) { sums[c][v] = Vec<Word>{}; });
    });
    Index j = 0;
    do {
      Vec<Word> values[kVectors];
      unroll<kVectors>(
          [&](auto v) { values[v] = pinned(load(columns + j * kGroup<Word> + v * kLanes<Word>)); });
      unroll<kTileCells>([&](auto c) {
        const Vec<Word> weight = broadcast(weights[c][j]);
        unroll<kVectors>([&](auto v) {
          if constexpr (std::is_integral_v<Word>) {
            sums[c][v] = pinned(add_pair_products(sums[c][v], weight, values[v]));
          } else {
            sums[c][v] += weight * values[v];
          }
        });
      });
    } while (++j < cells.cols);
    unroll<kTileCells * kVectors>([&](auto n) {
      store(target + n * kLanes<Word>, sums[n / kVectors][n % kVectors]);
      tops[n % kVectors] = maximum(tops[n % kVectors], sums[n / kVectors][n % kVectors]);
    });
  }

  const Word* table_;
  Index n_cells_;
  Word floors_[kGroup<Word>];
  LaneInt<Word> counts_[kGroup<Word>];
  LaneInt<Word> leaders_[kGroup<Word>];  // Right where the count is one.
};

// Gives each input a column, with zeros after and below them. Returns the number of rows, less any that end
// every input with zeros, as a Euclidean map's do.
template <class T, Index Size>
Index lay_in_lanes(MatrixView<const T> inputs, T (&columns)[kWidestNarrowRow + 1][Size]) {
  Index width = inputs.cols;
  const Index filled = inputs.rows < Size ? 0 : width;
  std::memset(columns[filled], 0, (width + 1 - filled) * sizeof(columns[0]));
  copy_transposed<T>(inputs, {columns[0], width, inputs.rows, Size});
  for (unsigned bits = 0; width > 1; --width) {
    unroll<Size / kLanes<T>>(
        [&](auto v) { bits |= lane_bits(load(columns[width - 1] + v * kLanes<T>) != 0); });
    if (bits != 0) break;
  }
  return width;
}

// The low halves of the lanes are the integers.
template <class T>
Uint32s rounded(const T* values) {
  return reinterpret_cast<Uint32s>(load_floats(values) * kInt16Scale + kRounder);
}

// Rows have at least kStep values.
template <class T>
void round_cells(MatrixView<const T> cells, MatrixView<std::int32_t> words) {
  for (Index cell = 0; cell < cells.rows; ++cell) {
    words(cell, words.cols - 1) = 0;
    for (Index col = 0; col < cells.cols; col += kStep) {
      const Index j = minimum(col, cells.cols - kStep);
      const auto halves =
          __builtin_convertvector(rounded(&cells(cell, j)), AsManyAsFloats<std::uint16_t>::Type);
      std::memcpy(reinterpret_cast<char*>(words.row(cell)) + 2 * j, &halves, sizeof(halves));
    }
  }
}

// Returns how many inputs it took, before it met a group for which 16 bits tell too few cells apart.
template <class T>
Index find_in_integers(MatrixView<const T> cells, MatrixView<const T> inputs, T margin,
                       Buffer<std::int32_t>& scratch, Lookahead& ahead, Cell* winners) {
  constexpr Index kSize = kGroup<std::int32_t>;
  constexpr Index kScoringCost = 16;  // In cells of the exact product.
  const Index table_size = round_up(cells.rows, kTileCells) * kSize;
  const Index n_words = ceil_div(cells.cols, 2);
  std::int32_t* const table = scratch.reserve(table_size + cells.rows * n_words);
  const MatrixView<std::int32_t> words(table + table_size, cells.rows, n_words);
  round_cells(cells, words);
  alignas(kCacheLine) T columns[kWidestNarrowRow + 1][kSize];
  alignas(kCacheLine) std::int32_t pairs[kWidestNarrowRow / 2][kSize];
  for (Index first = 0; first < inputs.rows; first += kSize) {
    const MatrixView<const T> group = inputs.middle_rows(first, minimum(kSize, inputs.rows - first));
    const Index n_pairs = ceil_div(lay_in_lanes(group, columns), 2);
    for (Index j = 0; j < n_pairs; ++j) {
      unroll<kVectors>([&](auto v) {
        const Uint32s low = rounded(columns[2 * j] + v * kStep) & 0xFFFFU;
        store(pairs[j] + v * kStep,
              reinterpret_cast<Int32s>(low | rounded(columns[2 * j + 1] + v * kStep) << 16U));
      });
    }
    const Contenders<std::int32_t> contenders(words.middle_cols(0, n_pairs), pairs[0],
                                              static_cast<std::int32_t>(margin * kInt16Scale * kInt16Scale),
                                              table, ahead);
    if (contenders.surplus(group.rows) * kScoringCost > group.rows * cells.rows) return first;
    contenders.decide(cells, group, winners + first);
  }
  return inputs.rows;
}

}  // namespace

template <class Level, class T>
void NarrowKernels<Level, T>::find_winners(MatrixView<const T> cells, MatrixView<const T> inputs,
                                           Margins<T> margins, NarrowScratch<T>& scratch, Lookahead ahead,
                                           Cell* winners) {
  constexpr Index kLeastRounded = 16;  // On shorter rows, rounding takes longer than it saves.
  static_assert(kLeastRounded >= kStep);
  Index first = cells.cols < kLeastRounded
                    ? 0
                    : find_in_integers(cells, inputs, margins.int16, scratch.words, ahead, winners);
  alignas(kCacheLine) T columns[kWidestNarrowRow + 1][kGroup<T>];
  for (; first < inputs.rows; first += kGroup<T>) {
    const MatrixView<const T> group = inputs.middle_rows(first, minimum(kGroup<T>, inputs.rows - first));
    T* const table = scratch.table.reserve(round_up(cells.rows, kTileCells) * kGroup<T>);
    Contenders<T>(cells.middle_cols(0, lay_in_lanes(group, columns)), columns[0], margins.exact, table, ahead)
        .decide(cells, group, winners + first);
  }
}

template struct NarrowKernels<ThisLevel, float>;
template struct NarrowKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
