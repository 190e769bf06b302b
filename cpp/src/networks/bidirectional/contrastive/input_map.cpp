#include "networks/bidirectional/contrastive/input_map.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "search/cell_weights.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

// The height, relative to the samples' median distance from their centre.
constexpr double kRelativeHeight = 0.5;

template <class T>
T saturated(double value) {
  constexpr double kLargest = std::numeric_limits<T>::max();
  return static_cast<T>(std::clamp(value, -kLargest, kLargest));
}

// The mean of the rows that are no farther than `limit`.
template <class T>
std::vector<T> mean_within(MatrixView<const T> samples, const std::vector<double>& distances, double limit) {
  const auto is_near = [&](double distance) { return distance <= limit; };
  const double share = 1 / static_cast<double>(std::count_if(distances.begin(), distances.end(), is_near));
  std::vector<double> sum(samples.cols);
  for (Index i = 0; i < samples.rows; ++i) {
    if (!is_near(distances[i])) continue;
    for (Index j = 0; j < samples.cols; ++j) sum[j] += share * samples(i, j);
  }
  std::vector<T> mean(samples.cols);
  std::transform(sum.begin(), sum.end(), mean.begin(), saturated<T>);
  return mean;
}

template <class T>
std::vector<double> half_distances(MatrixView<const T> samples, const std::vector<T>& centre) {
  std::vector<double> distances(samples.rows);
  std::vector<double> row(samples.cols);
  for (Index i = 0; i < samples.rows; ++i) {
    for (Index j = 0; j < samples.cols; ++j) row[j] = samples(i, j) / 2 - centre[j] / 2;
    distances[i] = normalize(row.data(), samples.cols);
  }
  return distances;
}

}  // namespace

template <class T>
InputMap<T> InputMap<T>::fitted_to(MatrixView<const T> samples) {
  // A few wild rows would drag the mean so far that all others lay in one direction from it.
  constexpr double kWild = 10;
  constexpr int kMostRounds = 5;
  InputMap map;
  std::vector<double> distances(samples.rows);
  double limit = HUGE_VAL;
  for (int round = 0; round < kMostRounds; ++round) {
    std::vector<T> centre = mean_within(samples, distances, limit);
    distances = half_distances(samples, centre);
    std::vector<double> sorted = distances;
    std::sort(sorted.begin(), sorted.end());
    const double median = sorted[samples.rows / 2];
    if (round > 0 && median == sorted[0]) break;  // Most rows are the same, so the others are the signal.
    map.centre = std::move(centre);
    const T height = saturated<T>(2 * kRelativeHeight * median);
    if (height >= std::numeric_limits<T>::min()) map.height = height;
    limit = kWild * median;
    if (sorted.back() <= limit) break;
  }
  return map;
}

template <class T>
void InputMap<T>::to_unit(MatrixView<T> rows, double* lengths) const {
  for (Index i = 0; i < rows.rows; ++i) {
    T* row = rows.row(i);
    for (Index j = 0; j + 1 < rows.cols; ++j) row[j] = row[j] / 2 - centre[j] / 2;  // Halves cannot overflow.
    row[rows.cols - 1] = height / 2;
  }
  normalize_rows(rows, lengths);
}

template <class T>
void InputMap<T>::from_unit(const T* unit, T* sample) const {
  constexpr double kLeastRise = 0.01;  // A cell that was pushed past the horizon stands for a distant sample.
  const double stretch = 1 / std::max<double>(unit[centre.size()], kLeastRise);
  for (std::size_t j = 0; j < centre.size(); ++j)
    sample[j] = saturated<T>(centre[j] + unit[j] * stretch * height);
}

template struct InputMap<float>;
template struct InputMap<double>;

}  // namespace fewatoms::detail::bidirectional
