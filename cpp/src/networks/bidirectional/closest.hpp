// Ranking cells whose cosines are mostly rounding, as they are for uncentered samples on a large pedestal.
#pragma once

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "search/winner_search.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
double squared_distance(const CellWeights<T>& weights, Cell cell, const T* input) {
  const T* row = weights.row(cell);
  return std::transform_reduce(row, row + weights.width(), input, 0.0, std::plus<>(),
                               [](double a, double b) { return (a - b) * (a - b); });
}

template <class T>
bool is_nearly_one(T cosine) {
  constexpr T kRoundings = 256;
  return 1 - cosine < kRoundings * std::numeric_limits<T>::epsilon();
}

/// Replaces `best`, which `search` found in `contest`, with as many cells ranked by their distances. Unlike
/// cosines, those keep their precision.
template <class T>
void rank_by_distance(const CellWeights<T>& weights, WinnerSearch<T>& search, const Contest<T>& contest,
                      Matches<T>& best) {
  const std::size_t count = best.size();
  const T least = best.back().response - weights.slack(false);
  const T* input = search.input().values;
  if (count == 1) {  // Usually the sample is just a copy of its winner.
    search.find(2, best, contest);
    const bool is_clear = best.back().response < least;
    best.resize(1);
    if (is_clear) return;
  }
  const auto bias = [&](Cell cell) { return contest.bias != nullptr ? contest.bias[cell] : 0; };
  std::vector<std::pair<double, Match<T>>> ranked;
  for (Cell cell = 0; cell < weights.used(); ++cell) {
    const T cosine = weights.cosine(cell, input);
    const Match<T> match{cell, contest.gain * cosine + bias(cell), cosine};
    if (match.response >= least)
      ranked.emplace_back(contest.gain * squared_distance(weights, cell, input) / 2 - bias(cell), match);
  }
  std::partial_sort(ranked.begin(), ranked.begin() + count, ranked.end());
  for (std::size_t k = 0; k < count; ++k) best[k] = ranked[k].second;
}

}  // namespace fewatoms::detail::bidirectional
