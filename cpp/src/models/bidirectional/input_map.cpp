#include "models/bidirectional/input_map.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/cell_weights.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

// The height, relative to the samples' median distance from their centre.
constexpr double kRelativeHeight = 0.5;

template <class T>
T saturated(double value) {
  constexpr double kLargest = std::numeric_limits<T>::max();
  return static_cast<T>(std::clamp(value, -kLargest, kLargest));
}

}  // namespace

template <class T>
InputMap<T> InputMap<T>::fitted_to(MatrixView<const T> samples) {
  std::vector<double> row(samples.cols);
  const double share = 1 / static_cast<double>(samples.rows);
  for (Index i = 0; i < samples.rows; ++i) {
    for (Index j = 0; j < samples.cols; ++j) row[j] += share * samples(i, j);
  }
  InputMap map;
  for (const double mean : row) map.centre.push_back(saturated<T>(mean));

  std::vector<double> half_distances;
  for (Index i = 0; i < samples.rows; ++i) {
    for (Index j = 0; j < samples.cols; ++j) row[j] = samples(i, j) / 2 - map.centre[j] / 2;
    half_distances.push_back(normalize(row.data(), samples.cols));
  }
  std::sort(half_distances.begin(), half_distances.end());
  const T height = saturated<T>(2 * kRelativeHeight * half_distances[samples.rows / 2]);
  if (height >= std::numeric_limits<T>::min()) map.height = height;
  return map;
}

template <class T>
double InputMap<T>::to_unit(T* row, Index width) const {
  if (!centre.empty()) {
    for (Index j = 0; j + 1 < width; ++j) row[j] = row[j] / 2 - centre[j] / 2;  // Halves cannot overflow.
    row[width - 1] = height / 2;
  }
  return normalize(row, width);
}

template <class T>
void InputMap<T>::from_unit(const T* unit, Index width, T* sample) const {
  if (centre.empty()) {
    std::copy_n(unit, width, sample);
    return;
  }
  constexpr double kLeastRise = 0.01;  // A cell that was pushed past the horizon stands for a distant sample.
  const double stretch = 1 / std::max<double>(unit[width - 1], kLeastRise);
  for (Index j = 0; j + 1 < width; ++j) sample[j] = saturated<T>(centre[j] + unit[j] * stretch * height);
}

template struct InputMap<float>;
template struct InputMap<double>;

}  // namespace fewatoms::detail::bidirectional
