#include "learning/atom_updates.hpp"

#include "simd/vector.simd.hpp"

namespace fewatoms::detail {
namespace {

template <class T>
struct Combination {
  T keep;
  const T* source;
  T factor;
  SparseView<const T> weights;
  MatrixView<const T> rows;

  template <int Vectors>
  [[gnu::always_inline]] void sum(Index col, Vec<T> (&sums)[Vectors]) const {
    for (Index i = 0; i < weights.size; ++i) {
      const T* row = rows.row(weights.indices[i]) + col;
      unroll<Vectors>([&](auto v) { sums[v] += weights.values[i] * load(row + v * kLanes<T>); });
    }
    unroll<Vectors>([&](auto v) { sums[v] = keep * load(source + col + v * kLanes<T>) + factor * sums[v]; });
  }

  // Fills whole vectors from `col` on, as many at a time as fit.
  template <int Vectors>
  [[gnu::always_inline]] void fill(Index col, T* target) const {
    for (; col + Vectors * kLanes<T> <= rows.cols; col += Vectors * kLanes<T>) {
      Vec<T> sums[Vectors] = {};
      sum(col, sums);
      unroll<Vectors>([&](auto v) { store(target + col + v * kLanes<T>, sums[v]); });
    }
    if constexpr (Vectors > 1) fill<Vectors / 2>(col, target);
  }
};

}  // namespace

template <class Level, class T>
[[gnu::flatten]] void AtomKernels<Level, T>::combine(T keep, const T* source, T factor,
                                                     SparseView<const T> weights, MatrixView<const T> rows,
                                                     T* target) {
  if (rows.cols < kLanes<T>) {
    for (Index j = 0; j < rows.cols; ++j) {
      T sum = 0;
      for (Index i = 0; i < weights.size; ++i) sum += weights.values[i] * rows(weights.indices[i], j);
      target[j] = keep * source[j] + factor * sum;
    }
    return;
  }
  const Combination<T> combination{keep, source, factor, weights, rows};
  // The last vector overlaps its neighbour, so it is computed before that is overwritten.
  const bool ragged = rows.cols % kLanes<T> != 0;
  Vec<T> last[1] = {};
  if (ragged) combination.sum(rows.cols - kLanes<T>, last);
  combination.template fill<8>(0, target);
  if (ragged) store(target + rows.cols - kLanes<T>, last[0]);
}

template <class Level, class T>
T AtomKernels<Level, T>::squared_length(const T* values, Index size) {
  return dot(values, values, size);
}

template <class Level, class T>
T AtomKernels<Level, T>::squared_spread(const T* values, Index size) {
  // Measured from the first value, so that a high level does not cancel the spread away.
  Vec<T> sums{};
  Vec<T> squares{};
  Index j = 0;
  for (; j + kLanes<T> <= size; j += kLanes<T>) {
    const Vec<T> step = load(values + j) - values[0];
    sums += step;
    squares += step * step;
  }
  T sum = lane_sum(sums);
  T square = lane_sum(squares);
  for (; j < size; ++j) {
    sum += values[j] - values[0];
    square += (values[j] - values[0]) * (values[j] - values[0]);
  }
  return square - sum / static_cast<T>(size) * sum;
}

template <class Level, class T>
bool AtomKernels<Level, T>::project(T* atom, Index size, bool positive) {
  for (Index j = 0; positive && j < size; ++j) atom[j] = maximum(T{0}, atom[j]);
  T square = dot(atom, atom, size);
  if (!(square > T(1e-30) && square < T(1e30))) {
    T largest = 0;
    for (Index j = 0; j < size; ++j) largest = maximum(largest, maximum(atom[j], -atom[j]));
    for (Index j = 0; j < size; ++j) atom[j] /= largest;
    square = dot(atom, atom, size);
    if (!(square > 0)) return false;  // Zero and infinity have both become NaN.
  }
  const auto scale = static_cast<T>(1 / __builtin_sqrt(square));
  for (Index j = 0; j < size; ++j) atom[j] *= scale;
  return true;
}

template <class Level, class T>
[[gnu::flatten]] void AtomKernels<Level, T>::refit(const T* before, const T* after, SparseView<const T> uses,
                                                   Shrinkage shrinkage, MatrixView<T> residuals) {
  const Index size = residuals.cols;
  const auto threshold = static_cast<T>(shrinkage.threshold);
  const auto factor = static_cast<T>(shrinkage.factor);
  const T cosine = dot(before, after, size);
  for (Index i = 0; i < uses.size; ++i) {
    T* __restrict residual = residuals.row(uses.indices[i]);
    const T old = uses.values[i];
    const T correlation = dot(residual, after, size) + old * cosine;
    const T below = shrinkage.positive ? 0 : minimum(correlation + threshold, T{0});
    const T fresh = (maximum(correlation - threshold, T{0}) + below) * factor;
    for (Index j = 0; j < size; ++j) residual[j] += old * before[j] - fresh * after[j];
  }
}

template struct AtomKernels<ThisLevel, float>;
template struct AtomKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
