// The patches on which noise is measured. They are flat, also in a volume, and hold one plane per channel.
#pragma once

#include <algorithm>
#include <vector>

#include "restoration/field.hpp"

namespace fewatoms::detail {

struct Sheet {
  Point window;
  Index height;
  Index width;

  Index size() const { return height * width; }
};

/// side × side along the two longest axes, or as many values of a signal.
Sheet sheet_of(const Point& size, Index side);

/// Whether 3 × 3 pixels are alike, as in a plain background, or three whole lines or columns, as in a graded
/// one. Noise allows neither.
bool has_flat_spot(const float* patch, const Sheet& sheet, Index channels);

/// One plane per patch: its part along this axis of colour.
Matrix<float> along_axis(const Matrix<float>& patches, const double* axis, Index channels);

/// There must be a value.
inline double median(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<Index>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace fewatoms::detail
