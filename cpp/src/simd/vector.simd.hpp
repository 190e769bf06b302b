// The vector type of the level being compiled, and the few operations that its operators lack.
//
// Only files with .simd. in their name may include it. They are compiled once per level, so whatever they
// define must carry the level in its name: put it in an unnamed namespace, in FEWATOMS_LEVEL_NAMESPACE, or in
// a template on the level's tag. They avoid std containers, strings and Eigen, whose code the linker would
// share.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "fewatoms/views.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

using ThisLevel = FEWATOMS_LEVEL;

// Set for the AVX-512 level, also where that is emulated.
#ifdef FEWATOMS_WIDE
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

#if defined(__aarch64__) || defined(FEWATOMS_WIDE)
constexpr int kVectorRegisters = 32;
#else
constexpr int kVectorRegisters = 16;
#endif

template <class T>
struct VectorOf {
  using Type [[gnu::vector_size(kVectorBytes)]] = T;
  using Unaligned [[gnu::vector_size(kVectorBytes), gnu::aligned(sizeof(T))]] = T;
};

/// Supports arithmetic, comparisons and ?: lane by lane, also against a scalar.
template <class T>
using Vec = typename VectorOf<T>::Type;

template <class T>
constexpr Index kLanes = kVectorBytes / sizeof(T);

/// The vectors that a pass takes at a time: eight keep the arithmetic busy, but their lanes must fit a 64-bit
/// mask.
template <class T>
constexpr int kVectorsPerBlock = 8 * kLanes<T> <= 64 ? 8 : 64 / kLanes<T>;

/// The integer as wide as T. Comparisons of Vec<T> give Vec<LaneInt<T>>, with −1 for true.
template <class T>
using LaneInt = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

template <class V>
using LaneOf = std::decay_t<decltype(std::declval<V>()[0])>;

template <class T>
[[gnu::always_inline]] inline Vec<T> load(const T* source) {
  return *reinterpret_cast<const typename VectorOf<T>::Unaligned*>(source);
}

template <class T>
[[gnu::always_inline]] inline void store(T* target, Vec<T> values) {
  *reinterpret_cast<typename VectorOf<T>::Unaligned*>(target) = values;
}

template <class T>
[[gnu::always_inline]] inline Vec<T> broadcast(T value) {
  return value - Vec<T>{};
}

/// Keeps a loaded vector in a register. Left alone, GCC may load it again for each use, and loads are the
/// limit.
template <class V>
[[gnu::always_inline]] inline V pinned(V values) {
#ifdef __AVX512VL__
  asm("" : "+v"(values));
#elif defined(__SSE2__) && !defined(FEWATOMS_WIDE)
  asm("" : "+x"(values));
#endif
  return values;
}

template <class Body, int... I>
[[gnu::always_inline, gnu::flatten]] inline void unroll_each(Body&& body,
                                                             std::integer_sequence<int, I...> /*unused*/) {
  (body(std::integral_constant<int, I>{}), ...);
}

/// body(0), ..., body(N − 1) with compile-time indices, so that arrays of vectors stay in registers.
template <int N, class Body>
[[gnu::always_inline]] inline void unroll(Body&& body) {
  unroll_each(body, std::make_integer_sequence<int, N>{});
}

template <class T, class Lane, int... I>
[[gnu::always_inline]] inline Vec<T> generate_each(Lane&& lane, std::integer_sequence<int, I...> /*unused*/) {
  return Vec<T>{static_cast<T>(lane(I))...};
}

/// The vector (lane(0), lane(1), ...).
template <class T, class Lane>
[[gnu::always_inline]] inline Vec<T> generate(Lane&& lane) {
  return generate_each<T>(lane, std::make_integer_sequence<int, kLanes<T>>{});
}

/// (0, 1, 2, ...)
template <class T>
[[gnu::always_inline]] inline Vec<T> lane_numbers() {
  return generate<T>([](int lane) { return lane; });
}

/// Gives `b` where either is NaN. Works on scalars too.
template <class V>
[[gnu::always_inline]] constexpr V maximum(V a, V b) {
  return a > b ? a : b;
}

template <class V>
[[gnu::always_inline]] constexpr V minimum(V a, V b) {
  return a < b ? a : b;
}

template <class V>
[[gnu::always_inline]] inline V magnitude(V values) {
  using Bits = Vec<LaneInt<LaneOf<V>>>;
  return reinterpret_cast<V>(reinterpret_cast<Bits>(values) & ~reinterpret_cast<Bits>(-V{}));
}

/// Combines all lanes, pairwise; every lane of the result holds the answer.
template <class V, class Combine, int Distance = kLanes<LaneOf<V>> / 2>
[[gnu::always_inline]] inline V fold(V values, Combine combine) {
  if constexpr (Distance == 0) {
    return values;
  } else {
    const V partners = generate<LaneOf<V>>([&](int lane) { return values[lane ^ Distance]; });
    return fold<V, Combine, Distance / 2>(combine(values, partners), combine);
  }
}

template <class V>
[[gnu::always_inline]] inline LaneOf<V> lane_sum(V values) {
  return fold(values, [](V a, V b) { return a + b; })[0];
}

/// target[i] = lane_sum(vectors[i]), in far fewer steps than four of those.
template <class T>
[[gnu::always_inline]] inline void store_lane_sums(const Vec<T> (&vectors)[4], T* target) {
#ifdef __AVX2__
  using Part [[gnu::vector_size(32)]] = T;
  Part parts[4];
  unroll<4>([&](auto i) {
    Part halves[kVectorBytes / 32];
    std::memcpy(halves, &vectors[i], kVectorBytes);
    parts[i] = kVectorBytes == 32 ? halves[0] : halves[0] + halves[kVectorBytes / 64];
  });
  if constexpr (sizeof(T) == 4) {
    const __m256 sums =
        _mm256_hadd_ps(_mm256_hadd_ps(parts[0], parts[1]), _mm256_hadd_ps(parts[2], parts[3]));
    _mm_storeu_ps(target, _mm256_castps256_ps128(sums) + _mm256_extractf128_ps(sums, 1));
  } else {
    const __m256d first = _mm256_hadd_pd(parts[0], parts[1]);
    const __m256d second = _mm256_hadd_pd(parts[2], parts[3]);
    _mm256_storeu_pd(target,
                     _mm256_permute2f128_pd(first, second, 0x21) + _mm256_blend_pd(first, second, 0xC));
  }
#else
  unroll<4>([&](auto i) { target[i] = lane_sum(vectors[i]); });
#endif
}

template <class V>
[[gnu::always_inline]] inline LaneOf<V> lane_max(V values) {
  return fold(values, [](V a, V b) { return maximum(a, b); })[0];
}

/// Transposes a square of vectors in place, by swapping ever smaller blocks across the diagonal.
template <class V, std::size_t N, int Distance = N / 2>
[[gnu::always_inline]] inline void transpose(V (&rows)[N]) {
  if constexpr (Distance > 0) {
    unroll<N>([&](auto i) {
      if constexpr ((i & Distance) == 0) {
        const V a = rows[i];
        const V b = rows[i + Distance];
        rows[i] = generate<LaneOf<V>>(
            [&](int lane) { return (lane & Distance) == 0 ? a[lane] : b[lane ^ Distance]; });
        rows[i + Distance] = generate<LaneOf<V>>(
            [&](int lane) { return (lane & Distance) == 0 ? a[lane ^ Distance] : b[lane]; });
      }
    });
    transpose<V, N, Distance / 2>(rows);
  }
}

/// target = sourceᵀ, for any shape.
template <class T>
[[gnu::flatten]] void copy_transposed(MatrixView<const T> source, MatrixView<T> target) {
  constexpr Index kSide = kLanes<T>;
  if (source.rows < kSide || source.cols < kSide) {
    for (Index i = 0; i < source.rows; ++i) {
      for (Index j = 0; j < source.cols; ++j) target(j, i) = source(i, j);
    }
    return;
  }
  // The last squares overlap their neighbours.
  for (Index row = 0; row < source.rows; row += kSide) {
    for (Index col = 0; col < source.cols; col += kSide) {
      const Index i = minimum(row, source.rows - kSide);
      const Index j = minimum(col, source.cols - kSide);
      Vec<T> square[kSide];
      unroll<kSide>([&](auto n) { square[n] = pinned(load(&source(i + n, j))); });
      transpose(square);
      unroll<kSide>([&](auto n) { store(&target(j + n, i), square[n]); });
    }
  }
}

/// Bit i is set where lane i of a comparison is true.
template <class Mask>
[[gnu::always_inline]] inline unsigned lane_bits(Mask mask) {
  [[maybe_unused]] constexpr bool kNarrow = sizeof(mask[0]) == 4;
#ifdef FEWATOMS_WIDE
  return kNarrow ? _mm512_movepi32_mask(reinterpret_cast<__m512i>(mask))
                 : _mm512_movepi64_mask(reinterpret_cast<__m512i>(mask));
#elif defined(__AVX2__)
  return kNarrow ? _mm256_movemask_ps(reinterpret_cast<__m256>(mask))
                 : _mm256_movemask_pd(reinterpret_cast<__m256d>(mask));
#elif defined(__SSE2__)
  return kNarrow ? _mm_movemask_ps(reinterpret_cast<__m128>(mask))
                 : _mm_movemask_pd(reinterpret_cast<__m128d>(mask));
#else
  unsigned bits = 0;
  unroll<sizeof(mask) / sizeof(mask[0])>([&](auto lane) { bits |= mask[+lane] & (1U << lane); });
  return bits;
#endif
}

/// ⟨a, b⟩ for any length and alignment, always summed in the same order.
template <class T>
inline T dot(const T* a, const T* b, Index size) {
  constexpr Index kStep = kLanes<T>;
  Vec<T> sums[4] = {};
  Index i = 0;
  for (; i + 4 * kStep <= size; i += 4 * kStep) {
    unroll<4>([&](auto v) { sums[v] += load(a + i + v * kStep) * load(b + i + v * kStep); });
  }
  for (; i + kStep <= size; i += kStep) sums[0] += load(a + i) * load(b + i);
  if (0 < i && i < size) {  // The last vector overlaps its neighbour.
    const auto fresh = lane_numbers<LaneInt<T>>() >= static_cast<LaneInt<T>>(i + kStep - size);
    sums[1] += fresh ? load(a + size - kStep) * load(b + size - kStep) : Vec<T>{};
    i = size;
  }
  T total = lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < size; ++i) total += a[i] * b[i];
  return total;
}

/// y += factor · x, for any length and alignment.
template <class T>
inline void add_scaled(T* y, T factor, const T* x, Index size) {
  Index i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) store(y + i, load(y + i) + factor * load(x + i));
  for (; i < size; ++i) y[i] += factor * x[i];
}

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
