#include "networks/bidirectional/contrastive/input_map.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "search/cell_weights.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

// Before their nuisance and relevance, a feature of one map's vectors is ratio · (that of the other's) +
// offset · (their height).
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

// The second half of a map, which is linear, and its inverse. Both leave the height alone.
template <class T>
void weigh(const InputMap<T>& map, T* values) {
  map.nuisance.shrink(values);
  std::transform(map.relevance.begin(), map.relevance.end(), values, values, std::multiplies<>());
}

template <class T>
void unweigh(const InputMap<T>& map, T* values) {
  std::transform(values, values + map.relevance.size(), map.relevance.begin(), values, std::divides<>());
  map.nuisance.restore(values);
}

}  // namespace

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
    lengths[i] = normalize(row, rows.cols);  // So that nothing overflows below.
    weigh(*this, row);
    lengths[i] *= normalize(row, rows.cols);
  }
}

template <class T>
void InputMap<T>::from_unit(const T* unit, T* sample) const {
  constexpr double kLeastRise = 0.01;  // A cell that was pushed past the horizon stands for a distant sample.
  const double stretch = 1 / std::max<double>(unit[centre.size()], kLeastRise);
  std::copy_n(unit, centre.size(), sample);
  unweigh(*this, sample);
  for (std::size_t j = 0; j < centre.size(); ++j)
    sample[j] = saturated<T>(centre[j] + sample[j] * stretch * height / gains[j]);
}

template <class T>
void InputMap<T>::adopt_units(const InputMap& old, MatrixView<T> units) const {
  const std::vector<Change> changes = changes_between(old, *this);
  const Index last = units.cols - 1;
  for (Index i = 0; i < units.rows; ++i) {
    T* unit = units.row(i);
    unweigh(old, unit);
    for (Index j = 0; j < last; ++j)
      unit[j] = static_cast<T>(changes[j].ratio * unit[j] + changes[j].offset * unit[last]);
    weigh(*this, unit);
    normalize(unit, units.cols);
  }
}

template <class T>
void InputMap<T>::adopt_planes(const InputMap& old, MatrixView<T> planes) const {
  constexpr double kSteepest = 1e4;
  constexpr double kLeastRatio = 1.0 / 16;  // A feature that has shrunk more is meant to count less.
  const std::vector<Change> changes = changes_between(old, *this);
  const Index last = planes.cols - 1;
  for (Index i = 0; i < planes.rows; ++i) {
    T* plane = planes.row(i);
    double constant = plane[last];
    // A function of vectors changes by the transposed inverse of what changes the vectors.
    std::transform(old.relevance.begin(), old.relevance.end(), plane, plane, std::multiplies<>());
    old.nuisance.shrink(plane);
    for (Index j = 0; j < last; ++j) {
      plane[j] = static_cast<T>(plane[j] / std::max(changes[j].ratio, kLeastRatio));
      constant -= plane[j] * changes[j].offset;
    }
    nuisance.restore(plane);
    for (Index j = 0; j < last; ++j)
      plane[j] = static_cast<T>(std::clamp(double{plane[j]} / relevance[j], -kSteepest, kSteepest));
    plane[last] = static_cast<T>(std::clamp(constant, -kSteepest, kSteepest));
  }
}

template struct InputMap<float>;
template struct InputMap<double>;

}  // namespace fewatoms::detail::bidirectional
