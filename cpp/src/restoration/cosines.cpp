#include "restoration/cosines.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fewatoms::detail {
namespace {

// `count` waves of evenly spaced frequencies, the first flat and the others of mean zero. With count = size
// they are an orthonormal basis.
Matrix<double> cosines(Index count, Index size) {
  Matrix<double> waves(count, size);
  std::vector<double> wave(size);
  for (Index k = 0; k < waves.rows; ++k) {
    const double frequency = std::acos(-1.0) * static_cast<double>(k) / static_cast<double>(count);
    for (Index i = 0; i < size; ++i) wave[i] = std::cos(frequency * (static_cast<double>(i) + 0.5));
    const double mean =
        k > 0 ? std::accumulate(wave.begin(), wave.end(), 0.0) / static_cast<double>(size) : 0;
    for (double& value : wave) value -= mean;
    const double length = std::sqrt(std::inner_product(wave.begin(), wave.end(), wave.begin(), 0.0));
    for (Index i = 0; i < size; ++i) waves(k, i) = wave[i] / length;
  }
  return waves;
}

}  // namespace

Matrix<double> opponent_colours(Index channels) { return cosines(channels, channels); }

Matrix<float> cosine_atoms(const Point& window, Index channels) {
  constexpr double kDensity[kAxes] = {4, 2, 1.5};  // About four atoms per value, with any number of axes.
  const Index plane_size = volume(window);
  Matrix<float> atoms(0, plane_size * channels);
  for (Index c = 0; c < channels; ++c) {
    const double density = c == 0 ? kDensity[count_axes(window) - 1] : 1;
    Matrix<double> waves[kAxes];
    Point counts;
    for (int a = 0; a < kAxes; ++a) {
      // Two values have room for only one wave that is not flat.
      waves[a] = cosines(window[a] > 2 ? std::lrint(density * static_cast<double>(window[a])) : window[a],
                         window[a]);
      counts[a] = waves[a].rows;
    }
    for (Index k = 1; k < volume(counts); ++k) {
      atoms.values.resize(++atoms.rows * atoms.cols);
      float* value = atoms.row(atoms.rows - 1) + c * plane_size;
      const Point wave = unravel(k, counts);
      for_each_line(window, [&](const Point& line) {
        const double height = waves[0](wave[0], line[0]) * waves[1](wave[1], line[1]);
        for (Index x = 0; x < window[2]; ++x) *value++ = static_cast<float>(height * waves[2](wave[2], x));
      });
    }
  }
  return atoms;
}

}  // namespace fewatoms::detail
