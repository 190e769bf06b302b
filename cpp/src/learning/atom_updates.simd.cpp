#include "learning/atom_updates.hpp"

#include "simd/scans.simd.hpp"

namespace fewatoms::detail {

template <class Level, class T>
[[gnu::flatten]] void AtomKernels<Level, T>::combine(T keep, const T* source, T factor,
                                                     SparseView<const T> weights, MatrixView<const T> rows,
                                                     T* target) {
  sum_rows(rows, weights.indices, weights.values, weights.size, target, [=](Index col, auto sum) {
    decltype(sum) old;
    std::memcpy(&old, source + col, sizeof(old));
    return keep * old + factor * sum;
  });
}

template <class Level, class T>
T AtomKernels<Level, T>::inner_product(const T* a, const T* b, Index size) {
  return dot(a, b, size);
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
  return make_unit(atom, size, dot(atom, atom, size)) > 0;
}

template <class Level, class T>
[[gnu::flatten]] void AtomKernels<Level, T>::refit(const T* before, const T* after, SparseView<const T> uses,
                                                   Shrinkage shrinkage, MatrixView<T> residuals) {
  const Index size = residuals.cols;
  const T cosine = dot(before, after, size);
  for (Index i = 0; i < uses.size; ++i) {
    T* __restrict residual = residuals.row(uses.indices[i]);
    const T old = uses.values[i];
    const T fresh = shrunk(dot(residual, after, size) + old * cosine, shrinkage);
    for (Index j = 0; j < size; ++j) residual[j] += old * before[j] - fresh * after[j];
  }
}

template struct AtomKernels<ThisLevel, float>;
template struct AtomKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
