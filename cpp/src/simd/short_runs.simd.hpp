// Copying a few values, such as a line of a patch.
#pragma once

#include "simd/vector.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

// Runs are too short to repay a call to memcpy.
template <class T>
[[gnu::always_inline]] inline void copy_run(const T* source, Index size, T* target) {
  if (size < kLanes<T>) {
    unroll<kLanes<T> - 1>([&](auto j) {
      if (j < size) target[j] = source[j];
    });
    return;
  }
  const Index last = size - kLanes<T>;
  for (Index j = 0; j < last; j += kLanes<T>) store(target + j, load(source + j));
  store(target + last, load(source + last));
}

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
