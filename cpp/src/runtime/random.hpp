// Random numbers that are the same on every platform, unlike <random>'s distributions.
#pragma once

#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

/// SplitMix64. Its whole state is one word, which a model stores to resume exactly.
struct Random {
  std::uint64_t state = 0;

  std::uint64_t next() {
    std::uint64_t bits = state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  /// Uniform in [0, bound).
  Index below(Index bound) { return static_cast<Index>(next() % static_cast<std::uint64_t>(bound)); }

  /// Uniform in [0, 1).
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

  double normal() {
    constexpr double kTwoPi = 6.283185307179586;
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(kTwoPi * uniform());
  }

  /// 0 to count − 1 in random order.
  std::vector<Index> permutation(Index count) {
    std::vector<Index> order(count);
    std::iota(order.begin(), order.end(), Index{0});
    for (Index i = count; i > 1; --i) std::swap(order[i - 1], order[below(i)]);
    return order;
  }
};

}  // namespace fewatoms::detail
