// Telling grey images from series of several channels.
#include <algorithm>
#include <cmath>

#include "input/samples.hpp"
#include "networks/deep/geometry.hpp"
#include "networks/deep/levels.hpp"
#include "runtime/buffer.hpp"

namespace fewatoms {
namespace {

// Among fewer lines than this, too many are neighbours for an order to show.
constexpr Index kLeastLines = 8;

// The middles of some samples, with each value standardized across the samples, so that no units remain.
Matrix<double> standardized_middles(const Samples& X, Extent shape, Extent middle) {
  constexpr Index kMaxSamples = 256;
  const Index count = std::min(X.rows, kMaxSamples);
  const Index corner = (shape.height - middle.height) / 2 * shape.width + (shape.width - middle.width) / 2;
  Matrix<double> middles(count, middle.height * middle.width);
  Matrix<double> sample(1, X.cols);
  for (Index i = 0; i < count; ++i) {
    detail::read_rows<double>(X, i * X.rows / count, sample.view(), "X");
    for (Index y = 0; y < middle.height; ++y) {
      std::copy_n(&sample(0, corner + y * shape.width), middle.width, &middles(i, y * middle.width));
    }
  }
  detail::deep::ColumnMoments moments(middles.cols);
  moments.add(middles.values);
  moments.scale().apply(middles.values);
  return middles;
}

struct Axis {
  Index size;
  Index step;
};

// The share of the lines along an axis that resemble a neighbour more than any other line, as moments in time
// and rows of pixels do, and channels do not.
double order_along(const Matrix<double>& samples, Axis along, Axis across) {
  Index n_varying = 0;
  Index n_ordered = 0;
  for (Index line = 0; line < along.size; ++line) {
    std::vector<double> likeness(along.size);
    for (Index i = 0; i < samples.rows; ++i) {
      for (Index k = 0; k < across.size; ++k) {
        const double* values = samples.row(i) + k * across.step;
        for (Index other = 0; other < along.size; ++other) {
          likeness[other] += values[line * along.step] * values[other * along.step];
        }
      }
    }
    if (likeness[line] == 0) continue;
    likeness[line] = 0;
    const Index closest = std::max_element(likeness.begin(), likeness.end()) - likeness.begin();
    n_varying += 1;
    n_ordered += Index{std::abs(closest - line) == 1};
  }
  return static_cast<double>(n_ordered) / static_cast<double>(std::max<Index>(n_varying, 1));
}

// By how many standard errors the next value along an axis is more alike, or less, than a distant one: in the
// line where that is clearest. Unlike an order, this shows through noise, and in a single channel.
double memory_along(const Matrix<double>& samples, Axis along, Axis across) {
  double clearest = 0;
  for (Index line = 0; line < across.size; ++line) {
    double sum = 0;
    double squares = 0;
    for (Index i = 0; i < samples.rows; ++i) {
      const auto at = [&](Index k) { return samples(i, line * across.step + k % along.size * along.step); };
      for (Index k = 0; k + 1 < along.size; ++k) {
        const double term = at(k) * (at(k + 1) - at(k + along.size / 2));
        sum += term;
        squares += term * term;
      }
    }
    if (squares > 0) clearest = std::max(clearest, std::abs(sum) / std::sqrt(squares));
  }
  return clearest;
}

// An image, unless only one of the axes has a memory, and is long enough for a series' windows.
Layout layout_by_memory(const Matrix<double>& samples, Axis down, Axis across) {
  const auto is_time = [&](Axis along, Axis other) {
    // Chance alone gives the clearest of 32 lines less than this.
    constexpr double kChance = 4;
    const double rival = memory_along(samples, other, along);
    return along.size >= 2 * kLeastLines && rival < kChance &&
           memory_along(samples, along, other) > std::max(2 * rival, 1.5 * kChance);
  };
  if (is_time(down, across)) return Layout::kTimeFirst;
  return is_time(across, down) ? Layout::kTimeLast : Layout::kImage;
}

}  // namespace

Layout guess_layout(const Samples& X, Extent shape) {
  detail::deep::validate({shape.height, shape.width, 1});
  detail::require_rows(X, "X");
  detail::require_width(X, shape.height * shape.width, "X");
  const auto [shorter, longer] = std::minmax(shape.height, shape.width);
  const Layout along_longer = shape.height >= shape.width ? Layout::kTimeFirst : Layout::kTimeLast;
  const Layout by_shape = longer > 2 * shorter || shorter == 1 ? along_longer : Layout::kImage;
  if (shorter < kLeastLines) return by_shape;

  constexpr Index kMaxLines = 32;
  const Extent middle{std::min(shape.height, kMaxLines), std::min(shape.width, kMaxLines)};
  const Matrix<double> samples = standardized_middles(X, shape, middle);
  const Axis down{middle.height, middle.width};
  const Axis across{middle.width, 1};
  const double column_order = order_along(samples, across, down);
  const bool has_ordered_rows = order_along(samples, down, across) > 2.0 / 3;
  const bool has_ordered_columns = column_order > 2.0 / 3;
  // Square samples are nearly always images, so it takes many lines with hardly any order to say otherwise.
  if (shorter == longer && (shorter < 2 * kLeastLines || column_order > 1.0 / 3))
    return layout_by_memory(samples, down, across);
  if (has_ordered_rows && has_ordered_columns) {
    // Neighbouring sensors are alike too, but their records are far longer than any picture.
    return longer > 4 * shorter ? along_longer : Layout::kImage;
  }
  if (has_ordered_rows) return Layout::kTimeFirst;
  // Time comes first by convention, so ordered channels of a noisy series do not pass for it.
  if (has_ordered_columns && shape.width > shape.height) return Layout::kTimeLast;
  return by_shape == Layout::kImage ? layout_by_memory(samples, down, across) : by_shape;
}

}  // namespace fewatoms
