#include "kernels/centering.hpp"

#include "kernels/vector/simd.hpp"

namespace fewatoms::detail {

template <class Level, class T>
void CenteringKernels<Level, T>::shift(MatrixView<T> rows, T sign, const T* shift, T scale) {
  for (Index i = 0; i < rows.rows; ++i) {
    T* __restrict row = rows.row(i);
    for (Index j = 0; j < rows.cols; ++j) row[j] = (row[j] + sign * shift[j]) * scale;
  }
}

template <class Level, class T>
T CenteringKernels<Level, T>::add_up(MatrixView<const T> rows, T* sums) {
  constexpr Index kBand = 16;  // Few enough lines to stay in cache at any stride.
  Vec<T> largest{};
  for (Index first = 0; first < rows.rows; first += kBand) {
    const Index last = minimum(first + kBand, rows.rows);
    for (Index j = 0; j < rows.cols; j += kLanes<T>) {
      Vec<T> sum{};
      Vec<T> peak{};
      for (Index i = first; i < last; ++i) {
        sum += load(rows.row(i) + j);
        peak = maximum(peak, magnitude(load(rows.row(i) + j)));
      }
      store(sums + j, load(sums + j) + sum);
      largest = maximum(largest, peak);
    }
  }
  return lane_max(largest);
}

template struct CenteringKernels<ThisLevel, float>;
template struct CenteringKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
