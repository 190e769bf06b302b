// Passes over a few values, such as a line of a patch.
#pragma once

#include "simd/vector.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

/// target[j] = value(read), where read(array) gives an array's entry j or a vector of entries from there on.
/// Some may be computed twice. `value` may read the target's old entries.
template <class T, class Value>
[[gnu::always_inline]] inline void fill_run(T* target, Index size, const Value& value) {
  if (size < kLanes<T>) {
    unroll<kLanes<T> - 1>([&](auto j) {
      if (j < size) target[j] = value([&](const T* array) { return array[j]; });
    });
    return;
  }
  const auto from = [](Index j) { return [j](const T* array) { return load(array + j); }; };
  // The last vector overlaps its neighbour, so it is computed before that is overwritten.
  const Index last = size - kLanes<T>;
  const Vec<T> tail = value(from(last));
  for (Index j = 0; j < last; j += kLanes<T>) store(target + j, value(from(j)));
  store(target + last, tail);
}

/// Runs are too short to repay a call to memcpy.
template <class T>
[[gnu::always_inline]] inline void copy_run(const T* source, Index size, T* target) {
  fill_run(target, size, [=](const auto& read) { return read(source); });
}

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
