#include "restoration/field.hpp"

#include <algorithm>
#include <utility>

namespace fewatoms::detail {

int count_axes(const Point& size) {
  return std::max(1,
                  static_cast<int>(std::count_if(size.begin(), size.end(), [](Index n) { return n > 1; })));
}

Point cube_within(Index side, const Point& size) {
  return {std::min(side, size[0]), std::min(side, size[1]), std::min(side, size[2])};
}

Field::Field(const Point& size, Index channels)
    : size_(size),
      steps_{size[1] * (size[2] + kOverrun), size[2] + kOverrun, 1},
      channels_(channels),
      values_(channels * plane_size()) {}

void mix_planes(const Matrix<double>& mixing, float* planes, Index plane_size) {
  constexpr Index kRun = 64;
  float before[kMostChannels][kRun];
  for (Index first = 0; first < plane_size; first += kRun) {
    const Index count = std::min(kRun, plane_size - first);
    for (Index c = 0; c < mixing.rows; ++c) std::copy_n(planes + c * plane_size + first, count, before[c]);
    for (Index c = 0; c < mixing.rows; ++c) {
      float* mixed = planes + c * plane_size + first;
      std::fill_n(mixed, count, 0.0F);
      for (Index k = 0; k < mixing.cols; ++k) {
        const auto weight = static_cast<float>(mixing(c, k));
        for (Index i = 0; i < count; ++i) mixed[i] += weight * before[k][i];
      }
    }
  }
}

Field window_sums(Field field, const Point& window, bool starts_there) {
  for (int a = 0; a < kAxes; ++a) {
    if (window[a] == 1) continue;
    Point face = field.size();
    const Index count = std::exchange(face[a], 1);
    std::vector<double> before(count + 1);
    for (Index i = 0; i < volume(face); ++i) {
      float* values = field.at(0, unravel(i, face));
      for (Index j = 0; j < count; ++j) before[j + 1] = before[j] + values[j * field.step(a)];
      for (Index j = 0; j < count; ++j) {
        const Index first = starts_there ? j : j + 1 - window[a];
        values[j * field.step(a)] = static_cast<float>(before[std::min(first + window[a], count)] -
                                                       before[std::max<Index>(first, 0)]);
      }
    }
  }
  return field;
}

Window::Window(const Point& size, const Field& field) : size_(size) {
  for_each_line(size, [&](const Point& line) { offsets_.push_back(field.offset(line)); });
}

}  // namespace fewatoms::detail
