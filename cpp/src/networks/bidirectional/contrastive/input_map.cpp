#include "networks/bidirectional/contrastive/input_map.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "networks/bidirectional/contrastive/relevance.hpp"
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

template <class T>
T positive(double value) {
  return std::max(saturated<T>(value), std::numeric_limits<T>::min());
}

// The value that a `share` of the others lie below. It reorders them.
double quantile(std::vector<double>& values, double share) {
  const auto place = values.begin() + static_cast<Index>(share * static_cast<double>(values.size()));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

struct Extent {
  double centre = 0;
  double scale = 0;  ///< 0 for a constant.
};

// The scale is the variance over the mean absolute deviation. For a feature with two values that is half
// their gap, however rare one is, so a pixel that is seldom lit is not blown up.
Extent extent_of(std::vector<double>& values) {
  // Wild values are drawn in to this many times what nearly all deviations stay below.
  constexpr double kWild = 4;
  constexpr double kNearlyAll = 0.95;
  const double median = quantile(values, 0.5);
  std::vector<double> sizes;
  for (double& value : values) {
    value = value / 2 - median / 2;  // Halves cannot overflow.
    if (value != 0) sizes.push_back(std::abs(value));
  }
  if (sizes.empty()) return {median};
  const double unit = quantile(sizes, kNearlyAll);
  double mean = 0;
  for (double& value : values) mean += value = std::clamp(value / unit, -kWild, kWild);
  mean /= static_cast<double>(values.size());
  double squares = 0;
  double sum = 0;
  for (const double value : values) {
    squares += (value - mean) * (value - mean);
    sum += std::abs(value - mean);
  }
  // A few deviations may all be small by chance, and too small a scale does more harm than too large a one.
  constexpr double kFew = 12;
  const double caution = 1 + kFew / static_cast<double>(sizes.size());
  return {2 * (median / 2 + mean * unit), saturated<double>(unit * (2 * caution * squares / sum))};
}

// The first of each set of equal rows. Otherwise many blank rows would decide what is usual.
template <class T>
Matrix<T> distinct_rows(MatrixView<const T> samples, const std::int32_t* labels,
                        std::vector<std::int32_t>& kept_labels) {
  const auto precedes = [&](const T* a, const T* b) {
    return std::lexicographical_compare(a, a + samples.cols, b, b + samples.cols);
  };
  std::set<const T*, decltype(precedes)> seen(precedes);
  Matrix<T> kept(0, samples.cols);
  for (Index i = 0; i < samples.rows; ++i) {
    if (!seen.insert(samples.row(i)).second) continue;
    kept.values.insert(kept.values.end(), samples.row(i), samples.row(i) + samples.cols);
    kept_labels.push_back(labels[i]);
    ++kept.rows;
  }
  return kept;
}

// A feature of one map's vectors is ratio · (that of the other's) + offset · (their height).
struct Change {
  double ratio;
  double offset;
};

template <class T>
std::vector<Change> changes_between(const InputMap<T>& old, const InputMap<T>& map) {
  constexpr double kMost = 1e12;
  std::vector<Change> changes;
  for (std::size_t j = 0; j < map.gains.size(); ++j) {
    const double gain = positive<double>(double{map.gains[j]} / map.height);
    const double ratio = gain / positive<double>(double{old.gains[j]} / old.height);
    const double offset = 2 * (gain * (old.centre[j] / 2.0 - map.centre[j] / 2.0));
    changes.push_back({std::clamp(ratio, 1 / kMost, kMost), std::clamp(offset, -kMost, kMost)});
  }
  return changes;
}

}  // namespace

template <class T>
InputMap<T> InputMap<T>::fitted_to(MatrixView<const T> all, const std::int32_t* all_labels, Job& job) {
  std::vector<std::int32_t> labels;
  const Matrix<T> samples = distinct_rows(all, all_labels, labels);
  InputMap map(samples.cols);
  std::vector<double> scales(samples.cols);
  constexpr double kFlopsPerValue = 200;
  job.parallel_blocks(samples.cols, 64, kFlopsPerValue * static_cast<double>(samples.rows * samples.cols),
                      [&](Index first, Index count, int /*worker*/) {
                        std::vector<double> values(samples.rows);
                        for (Index j = first; j < first + count; ++j) {
                          for (Index i = 0; i < samples.rows; ++i) values[i] = samples(i, j);
                          const Extent extent = extent_of(values);
                          map.centre[j] = saturated<double>(extent.centre);
                          scales[j] = extent.scale;
                        }
                      });
  std::vector<double> known = scales;
  known.erase(std::remove(known.begin(), known.end(), 0.0), known.end());
  if (known.empty()) return map;
  // A feature that has not varied yet is taken to be like the others.
  std::replace(scales.begin(), scales.end(), 0.0, quantile(known, 0.5));

  constexpr double kFarthest = 10;  // In scales: no wild value decides what is relevant.
  Matrix<T> scaled(samples.rows, samples.cols);
  for (Index i = 0; i < samples.rows; ++i) {
    for (Index j = 0; j < samples.cols; ++j) {
      const double value = 2 * ((samples(i, j) / 2.0 - map.centre[j] / 2.0) / scales[j]);
      scaled(i, j) = static_cast<T>(std::clamp(value, -kFarthest, kFarthest));
    }
  }
  const std::vector<double> relevance = relevance_of<T>(scaled.view(), labels.data(), job);
  for (Index j = 0; j < samples.cols; ++j) map.gains[j] = positive<T>(relevance[j] / scales[j]);

  std::vector<double> squares(samples.rows);
  for (Index i = 0; i < samples.rows; ++i) {
    for (Index j = 0; j < samples.cols; ++j) squares[i] += std::pow(scaled(i, j) * relevance[j], 2);
  }
  map.height = positive<T>(kRelativeHeight * std::sqrt(quantile(squares, 0.5)));
  return map;
}

template <class T>
void InputMap<T>::to_unit(MatrixView<T> rows, double* lengths) const {
  constexpr double kLargest = std::numeric_limits<T>::max();
  for (Index i = 0; i < rows.rows; ++i) {
    T* row = rows.row(i);
    for (Index j = 0; j + 1 < rows.cols; ++j) {
      const double value = (row[j] / 2.0 - centre[j] / 2) * gains[j];
      const double capped = value < kLargest ? value : kLargest;  // Unlike std::clamp, this vectorizes.
      row[j] = static_cast<T>(capped > -kLargest ? capped : -kLargest);
    }
    row[rows.cols - 1] = height / 2;
  }
  normalize_rows(rows, lengths);
}

template <class T>
void InputMap<T>::from_unit(const T* unit, T* sample) const {
  constexpr double kLeastRise = 0.01;  // A cell that was pushed past the horizon stands for a distant sample.
  const double stretch = 1 / std::max<double>(unit[centre.size()], kLeastRise);
  for (std::size_t j = 0; j < centre.size(); ++j)
    sample[j] = saturated<T>(centre[j] + unit[j] * stretch * height / gains[j]);
}

template <class T>
void InputMap<T>::adopt_units(const InputMap& old, MatrixView<T> units) const {
  const std::vector<Change> changes = changes_between(old, *this);
  const Index last = units.cols - 1;
  for (Index i = 0; i < units.rows; ++i) {
    T* unit = units.row(i);
    for (Index j = 0; j < last; ++j)
      unit[j] = static_cast<T>(changes[j].ratio * unit[j] + changes[j].offset * unit[last]);
    normalize(unit, units.cols);
  }
}

template <class T>
void InputMap<T>::adopt_planes(const InputMap& old, MatrixView<T> planes) const {
  constexpr double kSteepest = 1e4;
  const std::vector<Change> changes = changes_between(old, *this);
  const Index last = planes.cols - 1;
  for (Index i = 0; i < planes.rows; ++i) {
    T* plane = planes.row(i);
    double constant = plane[last];
    for (Index j = 0; j < last; ++j) {
      plane[j] = static_cast<T>(std::clamp(plane[j] / changes[j].ratio, -kSteepest, kSteepest));
      constant -= plane[j] * changes[j].offset;
    }
    plane[last] = static_cast<T>(std::clamp(constant, -kSteepest, kSteepest));
  }
}

template struct InputMap<float>;
template struct InputMap<double>;

}  // namespace fewatoms::detail::bidirectional
