#include "preprocessing/centering.hpp"

#include "linalg/product.hpp"
#include "simd/short_runs.simd.hpp"

namespace fewatoms::detail {

template <class Level, class T>
void CenteringKernels<Level, T>::shift(MatrixView<const T> rows, T sign, const T* shift,
                                       MatrixView<T> target) {
  for (Index i = 0; i < rows.rows; ++i) {
    const T* from = rows.row(i);
    fill_run(target.row(i), rows.cols, [=](const auto& read) { return read(from) + sign * read(shift); });
  }
}

template <class Level, class T>
[[gnu::flatten]] T CenteringKernels<Level, T>::pack(MatrixView<const T> rows, const T* origin, T scale,
                                                    T* panels, T* sums) {
  constexpr Index kBand = 16;  // Few enough lines to stay in cache at any stride.
  constexpr Index kWidth = PackedMatrix<T>::kPanelWidth;
  constexpr int kVectors = kWidth / kLanes<T>;
  Vec<T> largest{};
  for (Index first = 0; first < rows.rows; first += kBand) {
    const Index count = minimum(kBand, rows.rows - first);
    for (Index col = 0; col < rows.cols; col += kWidth) {
      const T* source = &rows(first, col);
      Index step = rows.stride;
      T edge[kBand][kWidth];
      if (rows.cols - col < kWidth) {
        std::memset(edge, 0, sizeof(edge));
        for (Index i = 0; i < count; ++i) copy_run(source + i * step, rows.cols - col, edge[i]);
        source = edge[0];
        step = kWidth;
      }
      T* target = panels + col * rows.rows + first * kWidth;
      Vec<T> sum[kVectors] = {};
      Vec<T> peak[kVectors] = {};
      for (Index i = 0; i < count; ++i, source += step, target += kWidth) {
        unroll<kVectors>([&](auto v) {
          const Vec<T> value = (load(source + v * kLanes<T>) - load(origin + col + v * kLanes<T>)) * scale;
          store(target + v * kLanes<T>, value);
          sum[v] += value;
          peak[v] = maximum(peak[v], magnitude(value));
        });
      }
      unroll<kVectors>([&](auto v) {
        store(sums + col + v * kLanes<T>, load(sums + col + v * kLanes<T>) + sum[v]);
        largest = maximum(largest, peak[v]);
      });
    }
  }
  return lane_max(largest);
}

template struct CenteringKernels<ThisLevel, float>;
template struct CenteringKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
