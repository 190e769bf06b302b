// The vector loops of the winner search and of the cells' updates.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

using Cell = std::int32_t;

/// WinnerKernels::bound deals the cells into this many groups, and names the best of each.
constexpr Index kCellGroups = 32;

/// The bound of a cell that is out of the competition.
template <class T>
constexpr T kExcluded = -1024;

/// Which cells compete, and how: a response is gain · cosine + bias.
template <class T>
struct Contest {
  T gain = 1;
  const T* bias = nullptr;       ///< Per cell; null is zero.
  const Cell* owners = nullptr;  ///< If not null, only cells where (owner == label) is `own` compete.
  Cell label = 0;
  bool own = true;
};

template <class Level, class T>
struct WinnerKernels {
  static T dot(const T* a, const T* b, Index size);
  /// products[i] = dot(row cells[i], x), with the same bits. Fetching several rows at once hides their
  /// latency.
  static void dots(MatrixView<const T> rows, const Cell* cells, Index count, const T* x, T* products);
  /// sum = Σ factors[i] · (row cells[i]), over rows.cols values.
  static void combine(MatrixView<const T> rows, const Cell* cells, const T* factors, Index count, T* sum);
  /// w = keep · w + add · x. Returns ‖w‖².
  static T blend(T* w, T keep, T add, const T* x, Index size);
  /// w *= factor. Values far below rounding error become zero, before they can decay into slow subnormals.
  static void scale(T* w, T factor, Index size);
  /// Scales each row to unit length, unless it is zero, and gives the length that it had.
  static void normalize(MatrixView<T> rows, double* lengths);
  /// Turns bounds on cosines into bounds on responses. leaders[g] is the best cell of group g, or −1.
  static void bound(const T* cosines, const Contest<T>& contest, Index count, T* bounds, Cell* leaders);
  /// The place of the largest of one or more values.
  static Cell largest(const T* values, Index count);
  /// The smallest of the `count` largest of kCellGroups values, or a smaller one where some are equal.
  static T ranked(const T* values, Index count);
  /// Lists the cells whose bound reaches `threshold`, and returns their number.
  static Index collect(const T* bounds, Index count, T threshold, Cell* cells);
};

template <class T>
struct WinnerKernels<Avx512, T> : WinnerKernels<Avx2, T> {};

/// Calls `body` with the kernels of the active SIMD level.
template <class T, class Body>
decltype(auto) with_winner_kernels(Body&& body) {
  return dispatch([&](auto level) { return body(WinnerKernels<decltype(level), T>{}); });
}

}  // namespace fewatoms::detail
