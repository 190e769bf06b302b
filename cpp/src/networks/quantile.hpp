// Order statistics, by which the networks tell usual values from wild ones.
#pragma once

#include <algorithm>
#include <vector>

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

/// A value is wild if it deviates this many times as far...
constexpr double kWild = 4;
/// ...as this share of those that deviate at all.
constexpr double kNearlyAll = 0.95;

/// The value that a `share` of the others lie below. It reorders them.
inline double quantile(std::vector<double>& values, double share) {
  const auto place = values.begin() + static_cast<Index>(share * static_cast<double>(values.size()));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

}  // namespace fewatoms::detail
