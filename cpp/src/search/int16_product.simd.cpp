#include "search/int16_product.hpp"

#include "simd/integers.simd.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kStep = kLanes<float>;
// Inputs come in panels, and a register tile takes one or more. The smallest block of inputs is 16.
constexpr int kPanelVectors = minimum<int>(2, 16 / kStep);
constexpr Index kPanel = kPanelVectors * kStep;
constexpr int kTilePanels = 3 / kPanelVectors;
constexpr int kTileCells = 5;
constexpr Index kSlice = 256;            // Columns at a time, so that the operands stay in cache.
constexpr Index kCachedValues = 100000;  // Larger matrices are prefetched.

// Rounds 2 · kStep values into kStep words.
template <class T>
[[gnu::always_inline]] inline Int32s round_pairs(const T* values) {
  const auto rounded = [](const T* part) {
    return reinterpret_cast<Uint32s>(load_floats(part) * kInt16Scale + kRounder);
  };
  return reinterpret_cast<Int32s>((rounded(values) & 0xFFFFU) | (rounded(values + kStep) << 16U));
}

constexpr Index words_for(Index count) { return (count + 2 * kStep - 1) / (2 * kStep) * kStep; }
static_assert(kInt16Inputs % kPanel == 0 && int16_pairs(1) >= words_for(1) * kInt16Inputs, "tiles must fit");

template <class T>
[[gnu::always_inline]] inline void round_row(const T* values, Index count, std::int32_t* words) {
  Index j = 0;
  for (; j + 2 * kStep <= count; j += 2 * kStep) store(words + j / 2, round_pairs(values + j));
  if (j == count) return;
  T rest[2 * kStep] = {};
  for (Index k = j; k < count; ++k) rest[k - j] = values[k];
  store(words + j / 2, round_pairs(rest));
}

template <int Vectors>
[[gnu::flatten]] void multiply_tile(const std::int32_t* cells, const std::int32_t* inputs, Index n_words,
                                    bool first_slice, float* cosines) {
  Int32s tile[kTileCells][Vectors];
  unroll<Vectors * kTileCells>([&](auto n) { tile[n / Vectors][n % Vectors] = Int32s{}; });
  for (Index k = 0; k < n_words; ++k, inputs += kInt16Inputs) {
    Int32s held[Vectors];
    unroll<Vectors>([&](auto v) { held[v] = load(inputs + v * kStep); });
    unroll<kTileCells>([&](auto i) {
      const Int32s pair = broadcast(cells[i * (kSlice / 2) + k]);
      unroll<Vectors>([&](auto v) { tile[i][v] = add_pair_products(tile[i][v], pair, held[v]); });
    });
  }
  unroll<Vectors * kTileCells>([&](auto n) {
    constexpr float kUnit = 1 / (kInt16Scale * kInt16Scale);
    float* target = cosines + n / Vectors * kInt16Inputs + n % Vectors * kStep;
    const Vec<float> part = kUnit * __builtin_convertvector(tile[n / Vectors][n % Vectors], Vec<float>);
    store(target, first_slice ? part : load(target) + part);
  });
}

}  // namespace

template <class Level, class T>
void Int16Kernels<Level, T>::pack(MatrixView<const T> inputs, std::int32_t* packed) {
  std::int32_t words[kSlice / 2];
  for (Index col = 0; col < inputs.cols; col += kSlice, packed += kSlice / 2 * kInt16Inputs) {
    const Index count = minimum(kSlice, inputs.cols - col);
    for (Index i = 0; i < (inputs.rows + kPanel - 1) / kPanel * kPanel; ++i) {
      round_row(inputs.row(minimum(i, inputs.rows - 1)) + col, count, words);
      for (Index k = 0; k < words_for(count); ++k) packed[k * kInt16Inputs + i] = words[k];
    }
  }
}

template <class Level, class T>
void Int16Kernels<Level, T>::multiply(MatrixView<const T> rows, CellRange cells, const std::int32_t* packed,
                                      Index first_input, MatrixView<T> table) {
  const auto cell_at = [&](Index i) { return cells.list != nullptr ? cells.list[i] : cells.first + i; };
  alignas(64) float cosines[kInt16Cells * kInt16Inputs];
  alignas(64) std::int32_t words[kTileCells * kSlice / 2];
  // The cells change too often to be kept in rounded form, and rounding costs little beside a block's
  // products.
  for (Index col = 0; col < rows.cols; col += kSlice, packed += kSlice / 2 * kInt16Inputs) {
    const Index count = minimum(kSlice, rows.cols - col);
    for (Index first = 0; first < cells.count; first += kTileCells) {
      for (Index i = 0; i < kTileCells; ++i) {
        round_row(rows.row(cell_at(minimum(first + i, cells.count - 1))) + col, count,
                  words + i * kSlice / 2);
      }
      const Index ahead =
          rows.rows * rows.cols > kCachedValues ? minimum(first + 2 * kTileCells, cells.count) : 0;
      for (Index next = first + kTileCells; next < ahead; ++next) {
        const T* row = rows.row(cell_at(next)) + col;
        for (Index j = 0; j < count; j += 64 / sizeof(T)) __builtin_prefetch(row + j);
      }
      for (Index input = first_input / kPanel * kPanel; input < table.rows; input += kTilePanels * kPanel) {
        auto* tile = &multiply_tile<kPanelVectors>;
        unroll<kTilePanels>([&](auto n) {
          if (input + n * kPanel < table.rows) tile = &multiply_tile<(n + 1) * kPanelVectors>;
        });
        tile(words, packed + input, words_for(count), col == 0, cosines + first * kInt16Inputs + input);
      }
    }
  }

  const Index whole = cells.list != nullptr ? 0 : cells.count / kStep * kStep;
  for (Index first = first_input / kStep * kStep; first < table.rows; first += kStep) {
    for (Index i = 0; i < whole; i += kStep) {
      Vec<float> square[kStep];
      unroll<kStep>([&](auto n) { square[n] = pinned(load(cosines + (i + n) * kInt16Inputs + first)); });
      transpose(square);
      unroll<kStep>([&](auto n) {
        if (first + n < table.rows) store_floats(table.row(first + n) + cells.first + i, square[n]);
      });
    }
  }
  for (Index i = whole; i < cells.count; ++i) {
    T* column = table.data + cell_at(i);
    for (Index input = first_input; input < table.rows; ++input) {
      column[input * table.stride] = cosines[i * kInt16Inputs + input];
    }
  }
}

template struct Int16Kernels<ThisLevel, float>;
template struct Int16Kernels<ThisLevel, double>;

}  // namespace fewatoms::detail
