#include "restoration/sheet.hpp"

namespace fewatoms::detail {

Sheet sheet_of(const Point& size, Index side) {
  Point window = cube_within(count_axes(size) == 1 ? side * side : side, size);
  const auto shortest = std::min_element(size.begin(), size.end()) - size.begin();
  window[shortest] = 1;
  const Index width = window[2] > 1 ? window[2] : window[1] > 1 ? window[1] : window[0];
  return {window, volume(window) / width, width};
}

bool has_flat_spot(const float* patch, const Sheet& sheet, Index channels) {
  const Index height = sheet.height;
  const Index width = sheet.width;
  // Whether each pixel of a rectangle equals the one `step` further on.
  const auto repeats = [&](const float* corner, Index rows, Index cols, Index step) {
    for (Index c = 0; c < channels; ++c, corner += sheet.size()) {
      for (Index y = 0; y < rows; ++y) {
        for (Index x = 0; x < cols; ++x) {
          if (corner[y * width + x] != corner[y * width + x + step]) return false;
        }
      }
    }
    return true;
  };
  const Index rows = std::min<Index>(3, height);
  const Index cols = std::min<Index>(height > 1 ? 3 : 9, width);
  for (Index y = 0; y + rows <= height; ++y) {
    if (rows > 1 && repeats(patch + y * width, rows - 1, width, width)) return true;
    for (Index x = 0; x + cols <= width; ++x) {
      const float* corner = patch + y * width + x;
      if (y == 0 && cols > 1 && repeats(corner, height, cols - 1, 1)) return true;
      if (repeats(corner, rows, cols - 1, 1) && repeats(corner, rows - 1, 1, width)) return true;
    }
  }
  return false;
}

Matrix<float> along_axis(const Matrix<float>& patches, const double* axis, Index channels) {
  Matrix<float> planes(patches.rows, patches.cols / channels);
  for (Index i = 0; i < planes.rows; ++i) {
    for (Index c = 0; c < channels; ++c) {
      const auto weight = static_cast<float>(axis[c]);
      for (Index j = 0; j < planes.cols; ++j) planes(i, j) += weight * patches(i, c * planes.cols + j);
    }
  }
  return planes;
}

}  // namespace fewatoms::detail
