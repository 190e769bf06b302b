#include "restoration/gaps.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace fewatoms::detail {
namespace {

constexpr Index kUnreached = std::numeric_limits<Index>::max();

// Walks one line or column, and fills the gaps that are nearer to the data behind them than to any found
// before. Data has the distance zero.
void sweep(float* values, Index* distances, Index count, Index step) {
  Index run_start = -1;
  Index run_end = -1;
  for (Index i = 0; i < count; ++i) {
    if (distances[i * step] == 0) {
      if (run_end != i) run_start = i;
      run_end = i + 1;
    } else if (run_end > 0 && i - run_end + 1 < distances[i * step]) {
      distances[i * step] = i - run_end + 1;
      values[i * step] = values[std::max(run_start, 2 * run_end - 1 - i) * step];
    }
  }
}

}  // namespace

void fill_gaps(MatrixView<float> plane) {
  const Index width = plane.cols;
  const Index size = plane.rows * width;
  std::vector<Index> distances(size);
  const auto walk = [&](Index start, Index count, Index step) {
    const Index end = start + (count - 1) * step;
    sweep(plane.data + start, distances.data() + start, count, step);
    sweep(plane.data + end, distances.data() + end, count, -step);
  };
  const auto is_gap = [](float value) { return std::isnan(value); };
  // The second round reaches corners, which have data in neither their line nor their column.
  for (int round = 0; round < 2; ++round) {
    if (std::none_of(plane.data, plane.data + size, is_gap)) return;
    for (Index i = 0; i < size; ++i) distances[i] = is_gap(plane.data[i]) ? kUnreached : 0;
    for (Index y = 0; y < plane.rows; ++y) walk(y * width, width, 1);
    for (Index x = 0; x < width; ++x) walk(x, plane.rows, width);
  }
  std::replace_if(plane.data, plane.data + size, is_gap, 0.0F);
}

}  // namespace fewatoms::detail
