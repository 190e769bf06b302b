#include "preprocessing/patch_cutting.hpp"

#include "simd/short_runs.simd.hpp"

namespace fewatoms::detail {
namespace {

template <class T>
void shift_and_scale(T* values, Index size, T shift, T scale) {
  for (Index j = 0; j < size; ++j) values[j] = (values[j] - shift) * scale;
}

// Measured from the first value, so that the mean of a constant row is exact.
template <class T>
T mean_of(const T* values, Index size) {
  Vec<T> sums{};
  Index j = 0;
  for (; j + kLanes<T> <= size; j += kLanes<T>) sums += load(values + j) - values[0];
  T total = lane_sum(sums);
  for (; j < size; ++j) total += values[j] - values[0];
  return values[0] + total / static_cast<T>(size);
}

// √(mean square + epsilon), also where the squares overflow or underflow.
template <class T>
double spread_of(const T* values, Index size, double epsilon) {
  double squares = dot(values, values, size);
  if (squares > 1e-30 && squares < 1e30) return __builtin_sqrt(squares / static_cast<double>(size) + epsilon);
  double largest = 0;
  for (Index j = 0; j < size; ++j) largest = maximum(largest, __builtin_fabs(values[j]));
  squares = 0;
  for (Index j = 0; largest > 0 && j < size; ++j) squares += (values[j] / largest) * (values[j] / largest);
  return __builtin_hypot(largest * __builtin_sqrt(squares / static_cast<double>(size)),
                         __builtin_sqrt(epsilon));
}

}  // namespace

template <class Level, class T>
void PatchKernels<Level, T>::copy(const T* image, const PatchGrid& grid, Index first, MatrixView<T> patches) {
  const Index across = grid.across.count();
  const Index line = grid.across.size * grid.channels;
  // A window as wide as the image, as in a series, is one run.
  const Index n_runs = grid.across.window == grid.across.size ? 1 : grid.down.window;
  const Index run = grid.patch_size() / n_runs;
  Index y = first / across;
  Index x = first % across;
  for (Index i = 0; i < patches.rows; ++i) {
    const T* corner = image + grid.down.start(y) * line + grid.across.start(x) * grid.channels;
    T* patch = patches.row(i);
    for (Index r = 0; r < n_runs; ++r) copy_run(corner + r * line, run, patch + r * run);
    if (++x == across) {
      x = 0;
      ++y;
    }
  }
}

template <class Level, class T>
void PatchKernels<Level, T>::normalize(MatrixView<T> patches, double epsilon) {
  constexpr double kSmallest = sizeof(T) == 4 ? 1e-38 : 1e-308;  // Its inverse is still finite.
  for (Index i = 0; i < patches.rows; ++i) {
    T* patch = patches.row(i);
    shift_and_scale(patch, patches.cols, mean_of(patch, patches.cols), T{1});
    const double spread = maximum(spread_of(patch, patches.cols, epsilon), kSmallest);
    shift_and_scale(patch, patches.cols, T{0}, static_cast<T>(1 / spread));
  }
}

template struct PatchKernels<ThisLevel, float>;
template struct PatchKernels<ThisLevel, double>;

}  // namespace fewatoms::detail
