// What the products in small integers share.
#pragma once

#ifdef __aarch64__
#include <arm_neon.h>
#endif

#include "simd/vector.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

using Int32s = Vec<std::int32_t>;
using Uint32s = Vec<std::uint32_t>;

/// Adding this to a small float leaves the nearest integer in its low bits.
constexpr float kRounder = 0x1.8p23F;

template <class T>
struct AsManyAsFloats {
  using Type [[gnu::vector_size(kLanes<float> * sizeof(T))]] = T;
};

template <class T>
[[gnu::always_inline]] inline Vec<float> load_floats(const T* source) {
  if constexpr (std::is_same_v<T, float>) {
    return load(source);
  } else {
    typename AsManyAsFloats<T>::Type values;
    std::memcpy(&values, source, sizeof(values));
    return __builtin_convertvector(values, Vec<float>);
  }
}

template <class T>
[[gnu::always_inline]] inline void store_floats(T* target, Vec<float> floats) {
  if constexpr (std::is_same_v<T, float>) {
    store(target, floats);
  } else {
    const auto values = __builtin_convertvector(floats, typename AsManyAsFloats<T>::Type);
    std::memcpy(target, &values, sizeof(values));
  }
}

/// Lane by lane: low half times low half, plus high half times high half.
[[gnu::always_inline]] inline Int32s multiply_pairs(Int32s a, Int32s b) {
#ifdef FEWATOMS_WIDE
  return reinterpret_cast<Int32s>(
      _mm512_madd_epi16(reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
#elif defined(__AVX2__)
  return reinterpret_cast<Int32s>(
      _mm256_madd_epi16(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b)));
#elif defined(__SSE2__)
  return reinterpret_cast<Int32s>(_mm_madd_epi16(reinterpret_cast<__m128i>(a), reinterpret_cast<__m128i>(b)));
#elif defined(__aarch64__)
  const int16x8_t left = vreinterpretq_s16_s32(a);
  const int16x8_t right = vreinterpretq_s16_s32(b);
  return vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right));
#else
  const auto low = [](Int32s words) {
    return reinterpret_cast<Int32s>(reinterpret_cast<Uint32s>(words) << 16U) >> 16;
  };
  return low(a) * low(b) + (a >> 16) * (b >> 16);
#endif
}

/// sums + multiply_pairs(a, b), wrapping around.
[[gnu::always_inline]] inline Int32s add_pair_products(Int32s sums, Int32s a, Int32s b) {
#ifdef FEWATOMS_WIDE
  return reinterpret_cast<Int32s>(_mm512_dpwssd_epi32(
      reinterpret_cast<__m512i>(sums), reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
#else
  return reinterpret_cast<Int32s>(reinterpret_cast<Uint32s>(sums) +
                                  reinterpret_cast<Uint32s>(multiply_pairs(a, b)));
#endif
}

/// add_byte_products(sums, a, b) adds to each lane of `sums` the products of its four bytes of `a` with its
/// four signed bytes of `b`. ByteSums has lanes of 32 bits if the processor can. Otherwise each half of a
/// lane takes two products, whose own sum must fit 16 bits, and wraps around.
#ifdef FEWATOMS_WIDE
using ByteSums = Int32s;
using LeftByte = std::uint8_t;  ///< What the bytes of `a` are.

[[gnu::always_inline]] inline ByteSums add_byte_products(ByteSums sums, Int32s a, Int32s b) {
  return reinterpret_cast<Int32s>(_mm512_dpbusd_epi32(
      reinterpret_cast<__m512i>(sums), reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
}
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
using ByteSums = Int32s;
using LeftByte = std::int8_t;

[[gnu::always_inline]] inline ByteSums add_byte_products(ByteSums sums, Int32s a, Int32s b) {
  return vdotq_s32(sums, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
}
#else
using ByteSums = Vec<std::uint16_t>;
using LeftByte = std::uint8_t;

[[gnu::always_inline]] inline ByteSums add_byte_products(ByteSums sums, Int32s a, Int32s b) {
#ifdef __AVX2__
  return sums + reinterpret_cast<ByteSums>(
                    _mm256_maddubs_epi16(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b)));
#else
  const auto high = [](auto halves) {
    return reinterpret_cast<ByteSums>(reinterpret_cast<Vec<std::int16_t> >(halves) >> 8);
  };
  const auto bytes = reinterpret_cast<ByteSums>(a);
  return sums + ((bytes & 0xFF) * high(reinterpret_cast<ByteSums>(b) << 8) + (bytes >> 8) * high(b));
#endif
}
#endif

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
