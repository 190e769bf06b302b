// Signals, images and volumes as the passes see them: three axes, of which the first may have length 1.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "fewatoms/views.hpp"
#include "restoration/overlap.hpp"

namespace fewatoms::detail {

constexpr int kAxes = 3;

/// A place or a size: slice, line, column.
using Point = std::array<Index, kAxes>;

inline Index volume(const Point& size) { return size[0] * size[1] * size[2]; }
/// How many axes are longer than 1, and at least 1.
int count_axes(const Point& size);
/// The place with this number, counting along lines.
inline Point unravel(Index number, const Point& size) {
  return {number / (size[1] * size[2]), number / size[2] % size[1], number % size[2]};
}
/// How many places a window has along each axis.
inline Point count_places(const Point& window, const Point& size) {
  return {size[0] - window[0] + 1, size[1] - window[1] + 1, size[2] - window[2] + 1};
}
/// A cube, cut down to `size`.
Point cube_within(Index side, const Point& size);

/// Calls visit(the first place of a line) for each line.
template <class Visit>
void for_each_line(const Point& size, const Visit& visit) {
  for (Index z = 0; z < size[0]; ++z) {
    for (Index y = 0; y < size[1]; ++y) visit(Point{z, y, 0});
  }
}

struct Box {
  Point corner;
  Point size;
};

/// One plane of floats per channel. They start at zero. A vector may run past the end of any line.
class Field {
 public:
  Field() = default;
  Field(const Point& size, Index channels);

  const Point& size() const { return size_; }
  Index channels() const { return channels_; }
  Index step(int axis) const { return steps_[axis]; }
  Index offset(const Point& place) const { return place[0] * steps_[0] + place[1] * steps_[1] + place[2]; }
  /// From one plane to the next.
  Index plane_size() const { return size_[0] * steps_[0]; }
  float* plane(Index channel) { return values_.data() + channel * plane_size(); }
  const float* plane(Index channel) const { return values_.data() + channel * plane_size(); }
  float* at(Index channel, const Point& place) { return plane(channel) + offset(place); }
  const float* at(Index channel, const Point& place) const { return plane(channel) + offset(place); }

 private:
  Point size_ = {};
  Point steps_ = {};
  Index channels_ = 0;
  std::vector<float> values_;
};

/// combine(its value, the other's) in every place of two fields of one shape.
template <class Combine>
Field combined(Field field, const Field& other, const Combine& combine) {
  std::transform(field.plane(0), field.plane(field.channels()), other.plane(0), field.plane(0), combine);
  return field;
}

/// Replaces each pixel of planes that lie one after another by `mixing` times it.
void mix_planes(const Matrix<double>& mixing, float* planes, Index plane_size);

/// Replaces each value of the first plane by the sum over a window that starts there, or else ends there, as
/// far as it lies in the field.
Field window_sums(Field field, const Point& window, bool starts_there);

/// Where the values of a patch lie in a plane of any field of one size.
class Window {
 public:
  Window(const Point& size, const Field& field);

  const Point& size() const { return size_; }
  Runs runs() const { return {offsets_.data(), static_cast<Index>(offsets_.size()), size_[2]}; }

 private:
  Point size_;
  std::vector<Index> offsets_;
};

}  // namespace fewatoms::detail
