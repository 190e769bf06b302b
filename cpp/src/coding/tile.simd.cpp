#include "coding/tile.hpp"
#include "simd/scans.simd.hpp"

namespace fewatoms::detail {
namespace {

// Divides a row by a power of two, which is exact, so that squares neither overflow nor vanish. Returns it.
template <class T>
T bring_to_unit_size(T* row, Index size) {
  Vec<T> largest = {};
  for (Index j = 0; j < size; j += kLanes<T>) largest = maximum(largest, magnitude(load(row + j)));
  using Bits = Vec<LaneInt<T>>;
  const auto exponent_bits = reinterpret_cast<Bits>(broadcast(kInfinity<T>));
  const T power = maximum(lane_max(reinterpret_cast<Vec<T>>(reinterpret_cast<Bits>(largest) & exponent_bits)),
                          std::numeric_limits<T>::min());
  const T inverse = 1 / power;
  for (Index j = 0; j < size; j += kLanes<T>) store(row + j, load(row + j) * inverse);
  return power;
}

template <class T>
Vec<double> widened(const T* values) {
#if defined(__AVX2__) && !defined(FEWATOMS_WIDE)
  if constexpr (std::is_same_v<T, float>) return _mm256_cvtps_pd(_mm_loadu_ps(values));  // GCC splits it up.
#endif
  return generate<double>([&](int lane) { return values[lane]; });
}

template <class T>
void store_narrowed(T* target, Vec<double> values) {
  using Narrow [[gnu::vector_size(kLanes<double> * sizeof(T))]] = T;
  const auto narrow = __builtin_convertvector(values, Narrow);
  std::memcpy(target, &narrow, sizeof(narrow));
}

}  // namespace

template <class Level, class T>
void TileKernels<Level, T>::normalize_atoms(MatrixView<T> atoms, double* lengths) {
  // In double, so that a length is one to the last bit however many features there are. No float overflows
  // there. Each stage takes all the atoms, because within one atom the stages wait on each other.
  const Index size = atoms.stride;
  double powers[kAtomBlock];
  double inverses[kAtomBlock];
  for (Index i = 0; i < atoms.rows; ++i) {
    T* atom = atoms.row(i);
    powers[i] = std::is_same_v<T, double> ? bring_to_unit_size(atom, size) : 1;
    constexpr int kVectors = minimum<int>(2, padded<T>(1) / kLanes<double>);  // Rows end on cache lines.
    Vec<double> sums[2] = {};
    for (Index j = 0; j < size; j += kVectors * kLanes<double>) {
      unroll<kVectors>([&](auto v) {
        sums[v] += widened(atom + j + v * kLanes<double>) * widened(atom + j + v * kLanes<double>);
      });
    }
    lengths[i] = lane_sum(sums[0] + sums[1]);
  }
  for (Index i = 0; i < atoms.rows; ++i) {
    const double length = square_root(lengths[i]);
    inverses[i] = 1 / maximum(length, std::numeric_limits<double>::min());
    lengths[i] = length * powers[i];
  }
  for (Index i = 0; i < atoms.rows; ++i) {
    for (T* values = atoms.row(i); values < atoms.row(i) + size; values += kLanes<double>) {
      store_narrowed(values, widened(values) * inverses[i]);
    }
  }
}

template <class Level, class T>
T TileKernels<Level, T>::round_to_int16(const T* __restrict gram_row, Index size,
                                        std::int16_t* __restrict target) {
  const auto rounded = [](T entry) {
    // Shifted to be positive, so that truncation rounds to nearest. Rounding can take an entry just past one.
    const std::int32_t nearest = static_cast<std::int32_t>(entry * kInt16Unit + T{32768.5}) - 32768;
    return static_cast<std::int16_t>(minimum(maximum(nearest, -kInt16Unit), kInt16Unit));
  };
  constexpr Index kWidth = kLanes<float>;
  for (Index first = 0; first < size; first += 2 * kWidth) {
    for (Index j = 0; j < kWidth; ++j) {
      target[first + 2 * j] = rounded(gram_row[first + j]);
      target[first + 2 * j + 1] = rounded(gram_row[first + kWidth + j]);
    }
  }
  return dot(gram_row, gram_row, size);
}

template <class Level, class T>
void TileKernels<Level, T>::normalize_signals(Tile<T>& tile) {
  const Index size = tile.values.stride;
  for (Index i = 0; i < tile.size; ++i) {
    T* row = tile.values.row(i);
    const double scale = bring_to_unit_size(row, size);
    tile.signals[i] = {
        row,   nullptr,           nullptr, tile.atoms.relative_lengths, square_root(dot(row, row, size)),
        scale, tile.atoms.longest};
  }
}

template <class Level, class T>
void TileKernels<Level, T>::measure_observed(const Atoms<T>& atoms, T* stretch, T* relative_lengths) {
  for (Index j = 0; j < atoms.padded_count; ++j) stretch[j] = square_root(stretch[j]);
  for (Index j = 0; j < atoms.padded_count; j += kLanes<T>) {
    const Vec<T> length = load(stretch + j);
    store(relative_lengths + j, length * load(atoms.relative_lengths + j));
    store(stretch + j, length > 0 ? 1 / length : Vec<T>{});
  }
}

template <class Level, class T>
bool TileKernels<Level, T>::apply_weights(Signal<T>& signal, Index size, T* weighted) {
  constexpr T kLeast = std::numeric_limits<T>::min();
  Vec<T> largest = broadcast(kLeast);
  Vec<LaneInt<T>> valid = broadcast<LaneInt<T>>(-1);
  Vec<LaneInt<T>> n_free = {};
  for (Index j = 0; j < size; j += kLanes<T>) {
    const Vec<T> lengths = load(signal.relative_lengths + j);
    const Vec<T> weights = load(signal.weights + j);
    const Vec<T> ratios = lengths > 0 ? lengths / magnitude(weights) : Vec<T>{};
    store(weighted + j, ratios);
    largest = maximum(largest, ratios < kInfinity<T> ? ratios : Vec<T>{});
    valid &= weights >= 0;
    n_free -= ratios == kInfinity<T>;
  }
  const T longest = lane_max(largest);
  for (Index j = 0; j < size; j += kLanes<T>) {
    const Vec<T> ratios = load(weighted + j);
    store(weighted + j, ratios > 0 ? maximum(ratios / longest, broadcast(kLeast)) : Vec<T>{});
  }
  signal.relative_lengths = weighted;
  signal.longest *= longest;
  signal.n_free = lane_sum(n_free);
  return lane_bits(valid == 0) == 0;
}

template struct TileKernels<ThisLevel, float>;
template struct TileKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
