// The vector loops of dictionary learning.
#pragma once

#include <cstdint>

#include "coding/shrinkage.hpp"
#include "fewatoms/views.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

/// A sparse vector whose indices name rows of some matrix.
template <class T>
struct SparseView {
  const std::int32_t* indices;
  T* values;
  Index size;
};

/// The best coefficient of a unit atom that has this correlation with what the other atoms leave.
template <class T>
[[gnu::always_inline]] inline T shrunk(T correlation, Shrinkage shrinkage) {
  const T above = correlation - static_cast<T>(shrinkage.threshold);
  const T below = shrinkage.positive ? 0 : correlation + static_cast<T>(shrinkage.threshold);
  return ((above > 0 ? above : 0) + (below < 0 ? below : 0)) * static_cast<T>(shrinkage.factor);
}

template <class Level, class T>
struct AtomKernels {
  /// target = keep · source + factor · Σ weights[i] · rows[i]. The source may be the target.
  static void combine(T keep, const T* source, T factor, SparseView<const T> weights,
                      MatrixView<const T> rows, T* target);
  static T inner_product(const T* a, const T* b, Index size);
  /// The squared distance of the values from their mean. It is exactly 0 if they are equal.
  static T squared_spread(const T* values, Index size);
  /// Finds the nearest unit vector, nonnegative if `positive`. Returns false if there is no single one.
  static bool project(T* atom, Index size, bool positive);
  /// Refits the coefficients of an atom that has moved from `before` to `after`, and the residuals with them.
  static void refit(const T* before, const T* after, SparseView<const T> uses, Shrinkage shrinkage,
                    MatrixView<T> residuals);
};

template <class T>
struct AtomKernels<Avx512, T> : AtomKernels<Avx2, T> {};

}  // namespace fewatoms::detail
