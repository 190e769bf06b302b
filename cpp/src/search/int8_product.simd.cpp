// Most processors multiply unsigned bytes by signed ones. So inputs carry an offset, which a sum takes back
// by starting below zero. Where sums have only 16 bits, they run over a slice of the row at a time, in which
// each half of a word sums 64 products. They wrap around, and are right whenever their final value fits.
#include "search/int8_product.hpp"

#include "linalg/lookahead.simd.hpp"
#include "simd/integers.simd.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kStep = kLanes<float>;
constexpr Index kGroup = 4 * kStep;  // The values in one vector of words.
constexpr int kPanelVectors = kBytePanel / kStep;
constexpr bool kShortSums = sizeof(LaneOf<ByteSums>) == 2;
constexpr Index kSliceWords = (kShortSums ? 128 : kWidestByteRow) / 4;
constexpr Index kSlice = 4 * kSliceWords;
// A tile's sums take three quarters of the registers.
constexpr int kTileVectors = kShortSums ? 2 : 4;
static_assert(kBytePanel % kStep == 0 && kSlice % kGroup == 0, "panels and slices are whole vectors");
constexpr int kOffset = 128;
constexpr float kLargestInput = 127;
constexpr float kLargestWeight = kShortSums ? 64 : 127;  // Two products, 2 · 255 · 64, must not saturate.
// Rounding 64 values adds at most 4 to their length, and 181² fits 16 bits.
constexpr float kLongestHalf = 176.9F;

constexpr Index byte_words(Index width) { return ceil_div(width, kGroup) * kStep; }

// A panel has a line of kBytePanel words for each word of its rows, one to start each slice, and three to
// end.
constexpr Index byte_panel_words(Index width) {
  return (byte_words(width) + ceil_div(byte_words(width), kSliceWords) + 3) * kBytePanel;
}

// Calls visit(place, byte, values − mean) for each vector from `first` to `end`, with zeros past `width`.
template <class T, class Visit>
[[gnu::always_inline]] inline void for_each_centred(const T* row, const float* mean, Index width, Index first,
                                                    Index end, const Visit& visit) {
  const auto visit_group = [&](const T* values, Index at) {
    unroll<4>([&](auto byte) {
      visit(at + byte * kStep, byte, load_floats(values + byte * kStep) - load(mean + at + byte * kStep));
    });
  };
  Index at = first;
  for (; at + kGroup <= minimum(end, width); at += kGroup) visit_group(row + at, at);
  for (; at < end; at += kGroup) {
    T rest[kGroup];
    unroll<kGroup / kLanes<T>>([&](auto v) { store(rest + v * kLanes<T>, Vec<T>{}); });
    if (at < width) std::memcpy(rest, row + at, (width - at) * sizeof(T));
    visit_group(rest, at);
  }
}

// The finest step that the row allows. Its error is still to come.
template <class T>
[[gnu::flatten]] Rounding plan_rounding(const T* row, const float* mean, Index width, float limit) {
  const Index size = 4 * byte_words(width);
  Vec<float> largest[2] = {};
  Vec<float> common[4] = {};
  float longest = 0;
  float total = 0;
  for (Index start = 0; start < size; start += kSlice) {
    Vec<float> squares[4] = {};
    for_each_centred(row, mean, width, start, minimum(start + kSlice, size),
                     [&](Index at, auto byte, Vec<float> values) {
                       squares[byte] += values * values;
                       common[byte] += values * load(mean + at);
                       largest[byte / 2] = maximum(largest[byte / 2], magnitude(values));
                     });
    const float low = lane_sum(squares[0] + squares[1]);
    const float high = lane_sum(squares[2] + squares[3]);
    longest = maximum(longest, maximum(low, high));
    total += low + high;
  }
  constexpr float kLeastStep = 1e-10F;  // For a row that is the mean.
  const float step = maximum(maximum(lane_max(maximum(largest[0], largest[1])) * (1 / limit), kLeastStep),
                             kShortSums ? __builtin_sqrtf(longest) * (1 / kLongestHalf) : 0);
  // Covers the float arithmetic, here and at the end of a product.
  const float margin = (static_cast<float>(size) / 8 + 64) * 0x1p-22F;
  return {step, 0, __builtin_sqrtf(total),
          lane_sum((common[0] + common[1]) + (common[2] + common[3])) + margin};
}

// Writes byte_words(width) words; unsigned bytes have the offset. The four vectors of a group become the four
// bytes of its words.
template <class Byte, class T>
[[gnu::flatten]] void round_row(const T* row, const float* mean, Index width, Rounding& rounding,
                                std::int32_t* words) {
  constexpr float kOffsetRounder = kRounder + kOffset;
  constexpr std::uint32_t kRounderBits = 0x4B400000;
  constexpr std::uint32_t kToSigned = std::is_signed_v<Byte> ? kOffset * 0x01010101U : 0;
  const float step = rounding.step;
  const float scale = 1 / step;
  Vec<float> errors[4] = {};
  Uint32s bytes = {};
  for_each_centred(row, mean, width, 0, 4 * byte_words(width), [&](Index at, auto byte, Vec<float> values) {
    const Vec<float> rounded = values * scale + kOffsetRounder;
    const Vec<float> error = values - (rounded - kOffsetRounder) * step;
    errors[byte] += error * error;
    if (byte == 0)
      bytes = broadcast(0U - kRounderBits - (kRounderBits << 8U));  // Longer shifts leave none of them.
    bytes += reinterpret_cast<Uint32s>(rounded) << (8U * byte);
    if (byte == 3) store(words + (at - 3 * kStep) / 4, reinterpret_cast<Int32s>(bytes ^ kToSigned));
  });
  rounding.error = __builtin_sqrtf(lane_sum((errors[0] + errors[1]) + (errors[2] + errors[3])));
  rounding.reach += rounding.error;
}

// `Vectors` of cells, from `lines` on, times kByteTile inputs.
template <int Vectors, class T>
[[gnu::flatten, gnu::noinline]] void multiply_tile(const std::int32_t* lines, Index panel_words,
                                                   const std::int32_t* inputs, const Rounding* roundings,
                                                   Index n_words, T* target, Index stride) {
  const auto part = [&](int v, Index line = 0) {
    return load(lines + v / kPanelVectors * panel_words + line * kBytePanel + v % kPanelVectors * kStep);
  };
  const auto for_each_sum = [](const auto& body) {
    unroll<kByteTile * Vectors>([&](auto n) { body(n / Vectors, n % Vectors); });
  };
  Int32s totals[kByteTile][Vectors];
  for_each_sum([&](int i, int v) { totals[i][v] = Int32s{}; });
  Index left = n_words;
  do {
    ByteSums sums[kByteTile][Vectors];
    for_each_sum([&](int i, int v) { sums[i][v] = reinterpret_cast<ByteSums>(part(v)); });
    lines += kBytePanel;
    const std::int32_t* const end = inputs + minimum(kSliceWords, left);
    do {
      Int32s held[Vectors];
      unroll<Vectors>([&](auto v) { held[v] = pinned(part(v)); });
      unroll<kByteTile>([&](auto i) {
        const Int32s bytes = broadcast(inputs[i * n_words]);
        unroll<Vectors>([&](auto v) { sums[i][v] = add_byte_products(sums[i][v], bytes, held[v]); });
      });
      lines += kBytePanel;
    } while (++inputs < end);
    for_each_sum([&](int i, int v) {
      const auto sum = reinterpret_cast<Int32s>(pinned(sums[i][v]));
      totals[i][v] += kShortSums ? multiply_pairs(sum, broadcast(0x10001)) : sum;
    });
  } while (kShortSums && (left -= kSliceWords) > 0);
  unroll<Vectors>([&](auto v) {
    const auto ending = [&](Index line) { return reinterpret_cast<Vec<float>>(part(v, line)); };
    const Vec<float> steps = ending(0);
    const Vec<float> errors = ending(1);
    const Vec<float> commons = ending(2);
    unroll<kByteTile>([&](auto i) {
      const Vec<float> product = __builtin_convertvector(totals[i][v], Vec<float>) * roundings[i].step;
      store_floats(target + i * stride + v * kStep,
                   product * steps + (roundings[i].reach * errors + commons));
    });
  });
}

}  // namespace

template <class Level, class T>
ByteLayout Int8Kernels<Level, T>::layout(Index width) {
  return {byte_words(width), byte_panel_words(width)};
}

template <class Level, class T>
float Int8Kernels<Level, T>::pack_panel(MatrixView<const T> cells, const float* mean, std::int32_t* words,
                                        std::int32_t* panel) {
  const Index n_words = byte_words(cells.cols);
  std::memset(panel, 0, byte_panel_words(cells.cols) * sizeof(std::int32_t));
  std::int32_t* const ending = panel + byte_panel_words(cells.cols) - 3 * kBytePanel;
  float longest = 0;
  for (Index cell = 0; cell < cells.rows; ++cell) {
    Rounding rounding = plan_rounding(cells.row(cell), mean, cells.cols, kLargestWeight);
    round_row<std::int8_t>(cells.row(cell), mean, cells.cols, rounding, words);
    for (Index k = 0; k < n_words; ++k) panel[(k + k / kSliceWords + 1) * kBytePanel + cell] = words[k];
    std::memcpy(ending + cell, &rounding.step, sizeof(float));
    std::memcpy(ending + kBytePanel + cell, &rounding.error, sizeof(float));
    std::memcpy(ending + 2 * kBytePanel + cell, &rounding.common, sizeof(float));
    longest = maximum(longest, rounding.reach);
  }
  const auto offsets = reinterpret_cast<Int32s>(broadcast<std::uint8_t>(kOffset));
  for (Index k = 0; std::is_unsigned_v<LeftByte> && k < n_words; k += kSliceWords) {
    std::int32_t* const starts = panel + (k + k / kSliceWords) * kBytePanel;
    for (Index at = 0; at < kBytePanel; at += kStep) {
      ByteSums sums = {};
      for (Index line = 1; line <= minimum(kSliceWords, n_words - k); ++line) {
        sums = add_byte_products(sums, offsets, load(starts + line * kBytePanel + at));
      }
      store(starts + at, reinterpret_cast<Int32s>(-sums));
    }
  }
  return longest;
}

template <class Level, class T>
void Int8Kernels<Level, T>::round_inputs(MatrixView<const T> inputs, const float* mean, std::int32_t* words,
                                         Rounding* roundings) {
  for (Index i = 0; i < inputs.rows; ++i) {
    roundings[i] = plan_rounding(inputs.row(i), mean, inputs.cols, kLargestInput);
  }
  for (Index i = 0; i < inputs.rows; ++i) {
    round_row<LeftByte>(inputs.row(i), mean, inputs.cols, roundings[i], words + i * byte_words(inputs.cols));
  }
}

template <class Level, class T>
void Int8Kernels<Level, T>::multiply(const std::int32_t* panels, const std::int32_t* words,
                                     const Rounding* roundings, Index width, MatrixView<T> table,
                                     Lookahead ahead) {
  const Index n_words = byte_words(width);
  const Index panel_words = byte_panel_words(width);
  constexpr Index kTileCells = kTileVectors * kStep;
  const Index n_tiles = ceil_div(table.cols, kTileCells) * ceil_div(table.rows, kByteTile);
  const Index share = ceil_div(ahead.end - ahead.next, n_tiles * kCacheLine);
  for (Index cell = 0; cell < table.cols; cell += kTileCells) {
    const std::int32_t* lines = panels + cell / kBytePanel * panel_words + cell % kBytePanel;
    // A tile of several panels shrinks to those that are left.
    auto* tile = &multiply_tile<kTileVectors, T>;
    unroll<(kTileVectors - 1) / kPanelVectors>([&](auto n) {
      if (ceil_div(table.cols - cell, kBytePanel) == n + 1) tile = &multiply_tile<(n + 1) * kPanelVectors, T>;
    });
    for (Index i = 0; i < table.rows; i += kByteTile) {
      fetch_some(ahead, share);
      tile(lines, panel_words, words + i * n_words, roundings + i, n_words, table.row(i) + cell,
           table.stride);
    }
  }
}

template struct Int8Kernels<ThisLevel, float>;
template struct Int8Kernels<ThisLevel, double>;

}  // namespace fewatoms::detail
