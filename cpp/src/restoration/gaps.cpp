#include "restoration/gaps.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

namespace fewatoms::detail {
namespace {

constexpr Index kUnreached = std::numeric_limits<Index>::max();

// Walks along one axis, and fills the gaps that are nearer to the data behind them than to any found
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

void fill_plane(const Field& field, float* plane) {
  const Index size = field.plane_size();
  const auto is_gap = [](float value) { return std::isnan(value); };
  // Later rounds reach corners, which have data along none of their axes.
  for (int round = 0; round < kAxes; ++round) {
    if (std::none_of(plane, plane + size, is_gap)) return;
    std::vector<Index> distances(size);
    for (Index i = 0; i < size; ++i) distances[i] = is_gap(plane[i]) ? kUnreached : 0;
    for (int a = kAxes - 1; a >= 0; --a) {
      Point face = field.size();
      const Index count = std::exchange(face[a], 1);
      for (Index i = 0; i < volume(face) && count > 1; ++i) {
        const Index start = field.offset(unravel(i, face));
        const Index end = start + (count - 1) * field.step(a);
        sweep(plane + start, distances.data() + start, count, field.step(a));
        sweep(plane + end, distances.data() + end, count, -field.step(a));
      }
    }
  }
  std::replace_if(plane, plane + size, is_gap, 0.0F);
}

}  // namespace

void fill_gaps(Field& field) {
  for (Index c = 0; c < field.channels(); ++c) fill_plane(field, field.plane(c));
}

}  // namespace fewatoms::detail
