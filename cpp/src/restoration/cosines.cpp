#include "restoration/cosines.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fewatoms::detail {

Matrix<float> cosines(Index count, Index size) {
  Matrix<float> waves(size > 1 ? count : 1, size);
  std::vector<double> wave(size);
  for (Index k = 0; k < waves.rows; ++k) {
    const double frequency = std::acos(-1.0) * static_cast<double>(k) / static_cast<double>(count);
    for (Index i = 0; i < size; ++i) wave[i] = std::cos(frequency * (static_cast<double>(i) + 0.5));
    const double mean =
        k > 0 ? std::accumulate(wave.begin(), wave.end(), 0.0) / static_cast<double>(size) : 0;
    for (double& value : wave) value -= mean;
    const double length = std::sqrt(std::inner_product(wave.begin(), wave.end(), wave.begin(), 0.0));
    for (Index i = 0; i < size; ++i) waves(k, i) = static_cast<float>(wave[i] / length);
  }
  return waves;
}

Matrix<float> cosine_atoms(const PatchGrid& grid, Index channels, bool overcomplete) {
  const Matrix<float> colours = cosines(channels, channels);
  const Index plane_size = grid.patch_size();
  Matrix<float> atoms(0, plane_size * channels);
  for (Index colour = 0; colour < channels; ++colour) {
    const Index density = overcomplete && colour == 0 ? 2 : 1;
    const Matrix<float> down = cosines(density * grid.down.window, grid.down.window);
    const Matrix<float> across = cosines(density * grid.across.window, grid.across.window);
    for (Index k = overcomplete ? 1 : 0; k < down.rows * across.rows; ++k, ++atoms.rows) {
      for (Index j = 0; j < atoms.cols; ++j) {
        const Index place = j % plane_size;
        atoms.values.push_back(colours(colour, j / plane_size) * down(k / across.rows, place / across.cols) *
                               across(k % across.rows, place % across.cols));
      }
    }
  }
  return atoms;
}

}  // namespace fewatoms::detail
