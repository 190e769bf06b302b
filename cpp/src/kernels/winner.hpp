// The vector loops of the winner search and of the cells' updates.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "runtime/level.hpp"

namespace fewatoms::detail {

using Cell = std::int32_t;

/// WinnerKernels::bound deals the cells into this many groups, and names the best of each.
constexpr Index kCellGroups = 32;

template <class Level, class T>
struct WinnerKernels {
  static T dot(const T* a, const T* b, Index size);
  /// w = keep · w + add · x. Returns ‖w‖².
  static T blend(T* w, T keep, T add, const T* x, Index size);
  /// w *= factor. Values far below rounding error become zero, before they can decay into slow subnormals.
  static void scale(T* w, T factor, Index size);
  /// bias[i] = 0 where (owners[i] == label) is `wanted`, and `excluded` elsewhere.
  static void mask(const Cell* owners, Cell label, bool wanted, T excluded, Index count, T* bias);
  /// bounds = gain · cosines + bias, where a null bias is zero. leaders[g] is the best cell of group g, or
  /// −1.
  static void bound(const T* cosines, T gain, const T* bias, Index count, T* bounds, Cell* leaders);
  /// The smallest of the `count` largest of kCellGroups values, or a smaller one where some are equal.
  static T ranked(const T* values, Index count);
  /// Lists the cells whose bound reaches `threshold`, and returns their number.
  static Index collect(const T* bounds, Index count, T threshold, Cell* cells);
};

/// Calls `body` with the kernels of the active SIMD level.
template <class T, class Body>
decltype(auto) with_winner_kernels(Body&& body) {
  return dispatch([&](auto level) { return body(WinnerKernels<decltype(level), T>{}); });
}

}  // namespace fewatoms::detail
