// The passes over arrays that the searches and the coders share, and the scalar functions that go with them.
#pragma once

#include <limits>

#include "runtime/buffer.hpp"
#include "simd/short_runs.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

template <class T>
constexpr T kEpsilon = std::numeric_limits<T>::epsilon();

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <class T>
[[gnu::always_inline]] inline T absolute(T value) {
  return static_cast<T>(__builtin_fabs(value));
}

template <class T>
[[gnu::always_inline]] inline T square_root(T value) {
  return static_cast<T>(__builtin_sqrt(value));  // Compilers narrow this to the float instruction.
}

/// The sign bits of `values` if coefficients may be negative, else nothing. flip() by them gives magnitudes.
template <class T>
struct Sides {
  using Bits = Vec<LaneInt<T>>;
  Bits sign_bit;

  explicit Sides(bool positive) : sign_bit(positive ? Bits{} : reinterpret_cast<Bits>(-Vec<T>{})) {}
  Vec<T> size(Vec<T> values) const {
    return reinterpret_cast<Vec<T>>(reinterpret_cast<Bits>(values) & ~sign_bit);
  }
  T largest(const T* values, Index count) const {
    Vec<T> top = {};
    for (Index j = 0; j < count; j += kLanes<T>) top = maximum(top, size(load(values + j)));
    return lane_max(top);
  }
  /// `values`, negated in the lanes where size() negates `by`.
  Vec<T> flip(Vec<T> values, Vec<T> by) const {
    return reinterpret_cast<Vec<T>>(reinterpret_cast<Bits>(values) ^ (reinterpret_cast<Bits>(by) & sign_bit));
  }
};

template <class T>
struct Best {
  T value;
  Index index;
};

/// The running maximum of each lane, and where it was. Of equal values the first stays; NaN never wins.
template <class T>
struct BestLanes {
  Vec<T> values = broadcast(-kInfinity<T>);
  Vec<LaneInt<T>> starts = {};

  void offer(Vec<T> candidates, Index start) {
    starts = candidates > values ? broadcast(static_cast<LaneInt<T>>(start)) : starts;
    values = maximum(candidates, values);
  }

  Vec<LaneInt<T>> indices() const { return starts + lane_numbers<LaneInt<T>>(); }

  Best<T> best() const {
    const auto larger = [](auto a, auto b) { return maximum(a, b); };
    const auto smaller = [](auto a, auto b) { return minimum(a, b); };
    const Vec<T> top = fold(values, larger);
    return {top[0], fold(values == top ? indices() : broadcast<LaneInt<T>>(INT32_MAX), smaller)[0]};
  }
};

template <class T>
[[gnu::always_inline]] inline void prefetch(const T* values, Index count) {
  for (Index j = 0; j < count; j += padded<T>(1)) __builtin_prefetch(values + j);
}

template <class T>
T absolute_sum(const T* values, Index count) {
  Vec<T> sums = {};
  for (Index i = 0; i < count; i += kLanes<T>) {
    const auto inside = lane_numbers<LaneInt<T>>() < static_cast<LaneInt<T>>(count - i);
    sums += inside ? magnitude(load(values + i)) : Vec<T>{};
  }
  return lane_sum(sums);
}

/// Scales `values`, whose squares sum to `squares`, to unit length unless they are zero. Returns their
/// length.
template <class T>
[[gnu::always_inline]] inline double make_unit(T* values, Index size, T squares) {
  constexpr T kSafeSquare = 1e20F;
  T largest = 1;
  if (!(squares > 1 / kSafeSquare && squares < kSafeSquare)) {  // Squares may have overflowed or vanished.
    largest = 0;
    for (Index j = 0; j < size; ++j) largest = maximum(largest, absolute(values[j]));
    if (largest == 0) return 0;
    for (Index j = 0; j < size; ++j) values[j] /= largest;
    squares = dot(values, values, size);
  }
  const T length = square_root(squares);
  const T factor = 1 / length;
  fill_run(values, size, [=](const auto& read) { return read(values) * factor; });
  return static_cast<double>(largest) * length;
}

/// target[col] = finish(col, Σ weights[i] · rows(picks[i], col)), where the sum is a vector of columns or, in
/// rows shorter than that, one value. `finish` may read the target's old values there.
template <class T, class Finish>
[[gnu::always_inline]] inline void sum_rows(MatrixView<const T> rows, const std::int32_t* picks,
                                            const T* weights, Index count, T* target, const Finish& finish) {
  if (rows.cols < kLanes<T>) {
    for (Index j = 0; j < rows.cols; ++j) {
      T sum = 0;
      for (Index i = 0; i < count; ++i) sum += weights[i] * rows(picks[i], j);
      target[j] = finish(j, sum);
    }
    return;
  }
  const auto sum_run = [&](auto vectors, Index col, T* results) {
    constexpr int kVectors = decltype(vectors)::value;
    Vec<T> sums[kVectors] = {};
    for (Index i = 0; i < count; ++i) {
      const T* row = rows.row(picks[i]) + col;
      unroll<kVectors>([&](auto v) { sums[v] += weights[i] * load(row + v * kLanes<T>); });
    }
    unroll<kVectors>([&](auto v) { store(results + v * kLanes<T>, finish(col + v * kLanes<T>, sums[v])); });
  };
  // The last vector overlaps its neighbour, so it is computed before that is overwritten.
  const bool ragged = rows.cols % kLanes<T> != 0;
  T last[kLanes<T>] = {};
  if (ragged) sum_run(std::integral_constant<int, 1>{}, rows.cols - kLanes<T>, last);
  Index col = 0;
  unroll<4>([&](auto halvings) {
    using Vectors = std::integral_constant<int, (8 >> decltype(halvings)::value)>;
    constexpr Index kRun = Vectors::value * kLanes<T>;
    for (; col + kRun <= rows.cols; col += kRun) sum_run(Vectors{}, col, target + col);
  });
  if (ragged) store(target + rows.cols - kLanes<T>, load(last));
}

/// result = start − Σ weights[i] · rows[picks[i]], over whole vectors. `result` may be `start`.
template <class T>
void subtract_rows(const T* start, MatrixView<const T> rows, const std::int32_t* picks, const T* weights,
                   Index count, Index width, T* result) {
  // A few long streams at a time suit the prefetcher better than a short piece of every row.
  constexpr int kGroup = 4;
  if (count == 0 && result != start) std::memcpy(result, start, width * sizeof(T));
  for (Index first = 0; first < count; first += kGroup, start = result) {
    const T* row[kGroup];
    Vec<T> weight[kGroup];
    unroll<kGroup>([&](auto g) {
      const Index i = minimum(first + g, count - 1);
      row[g] = rows.row(picks[i]);
      weight[g] = broadcast(weights[i] * static_cast<T>(first + g < count));
    });
    for (Index j = 0; j < width; j += kLanes<T>) {
      Vec<T> sum = load(start + j);
      unroll<kGroup>([&](auto g) { sum -= weight[g] * load(row[g] + j); });
      store(result + j, sum);
    }
  }
}

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
