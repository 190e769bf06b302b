#include "networks/deep/levels.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/check.hpp"

namespace fewatoms::detail::deep {

void ColumnMoments::add(const std::vector<double>& rows) {
  const std::size_t width = sums_.size();
  if (origin_.empty()) origin_.assign(rows.data(), rows.data() + width);
  for (std::size_t first = 0; first < rows.size(); first += width) {
    for (std::size_t c = 0; c < width; ++c) {
      const double value = rows[first + c] - origin_[c];
      sums_[c] += value;
      squares_[c] += value * value;
    }
    count_ += 1;
  }
}

ColumnScale ColumnMoments::scale(double least_deviation) const {
  ColumnScale scale;
  for (std::size_t c = 0; c < sums_.size(); ++c) {
    require(std::isfinite(squares_[c]), "the values of X are too large: rescale them");
    const double mean = sums_[c] / count_;
    const double deviation = std::sqrt(std::max(squares_[c] / count_ - mean * mean, 0.0)) + least_deviation;
    scale.offsets.push_back(origin_[c] + mean);
    scale.gains.push_back(deviation > 0 ? 1 / deviation : 0);
  }
  return scale;
}

State scale_state(const ColumnScale& scale) {
  State state;
  state.put_vector("offsets", scale.offsets);
  state.put_vector("gains", scale.gains);
  return state;
}

ColumnScale scale_from_state(const State& state, Index width) {
  return {state.vector<double>("offsets", width), state.vector<double>("gains", width)};
}

std::vector<double> Levels::measure(const std::vector<double>& map) const {
  // Added to a variance, so that a flat channel has a logarithm.
  constexpr double kFaintest = 1e-6;
  const auto size = static_cast<Index>(map.size());
  const Index line = size / input.height;
  const double share = static_cast<double>(input.channels) / static_cast<double>(size);
  std::vector<double> result;
  for (Index c = 0; c < input.channels; ++c) {
    double mean = 0;
    for (Index i = c; i < size; i += input.channels) mean += share * map[i];
    double variance = kFaintest;
    double steps = kFaintest;
    for (Index first = 0; first < size; first += line) {
      for (Index i = first + c; i < first + line; i += input.channels) {
        variance += share * std::pow(map[i] - mean, 2);
        if (i >= first + input.channels) steps += share * std::pow(map[i] - map[i - input.channels], 2);
        if (first > 0) steps += share * std::pow(map[i] - map[i - line], 2);
      }
    }
    result.insert(result.end(), {mean, std::log(variance), std::log(steps)});
  }
  return result;
}

std::vector<double> Levels::features(std::vector<double> map) const {
  channels.apply(map);
  const Index width = static_cast<Index>(map.size()) / (input.height * input.channels);
  // Cells share no position, unless a series is shorter than its grid.
  const auto range = [](Index cell, Index n_cells, Index size) {
    const Index first = cell * size / n_cells;
    return std::pair(first, std::max((cell + 1) * size / n_cells, first + 1));
  };
  std::vector<double> result(n_features());
  for (Index cell = 0; cell < cells.height * cells.width; ++cell) {
    const auto [top, bottom] = range(cell / cells.width, cells.height, input.height);
    const auto [left, right] = range(cell % cells.width, cells.width, width);
    const double share = 1 / static_cast<double>((bottom - top) * (right - left));
    for (Index y = top; y < bottom; ++y) {
      for (Index x = left; x < right; ++x) {
        const double* pixel = &map[(y * width + x) * input.channels];
        for (Index c = 0; c < input.channels; ++c) result[cell * input.channels + c] += share * pixel[c];
      }
    }
  }

  std::vector<double> values = measure(map);
  measures.apply(values);
  double* next = &result[n_means()];
  for (const double value : values) {
    // The knots lie half a deviation apart.
    const double place = std::clamp<double>(2 * value + (kKnots - 1) / 2.0, 0, kKnots - 1);
    for (Index k = 0; k < kKnots; ++k) *next++ = std::max(1 - std::abs(place - static_cast<double>(k)), 0.0);
  }
  return result;
}

}  // namespace fewatoms::detail::deep
