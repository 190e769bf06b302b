// What the products in small integers share.
#pragma once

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
#ifdef __AVX2__
  return reinterpret_cast<Int32s>(
      _mm256_madd_epi16(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b)));
#elif defined(__SSE2__)
  return reinterpret_cast<Int32s>(_mm_madd_epi16(reinterpret_cast<__m128i>(a), reinterpret_cast<__m128i>(b)));
#else
  const auto low = [](Int32s words) {
    return reinterpret_cast<Int32s>(reinterpret_cast<Uint32s>(words) << 16U) >> 16;
  };
  return low(a) * low(b) + (a >> 16) * (b >> 16);
#endif
}

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
