// One linear score per class, learned by softmax regression. It rests on all samples, so it holds where
// classes overlap and the few samples around a cell say little.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "search/winner.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
struct Planes {
  static constexpr double kFirstRate = 4;
  /// With more classes than this, a sample faces a changing choice of them.
  static constexpr Index kMostRivals = 32;

  /// The input of a plane's last weight, its bias.
  static constexpr T kConstant = 0.5;

  Index width() const { return weights.cols - 1; }

  void extend(Index n_classes) {
    weights.rows = n_classes;
    weights.values.resize(n_classes * weights.cols);
    ages.resize(n_classes);
  }

  T score(Index label, const T* input) const {
    return with_winner_kernels<T>(
               [&](auto kernels) { return kernels.dot(weights.row(label), input, width()); }) +
           kConstant * weights(label, width());
  }

  /// The rate in a stream. A plane has an unknown per feature, so that many samples make it mature.
  double stream_rate(Index label) const {
    constexpr double kLeastRate = 0.05;
    return std::max(kFirstRate / (1 + static_cast<double>(ages[label]) / static_cast<double>(4 * width())),
                    kLeastRate);
  }

  /// One step down the log loss among `classes`, the sample's own first, at rate(class).
  template <class Rate>
  void learn(const T* input, const std::vector<Cell>& classes, double n_samples, const Rate& rate) {
    constexpr double kPrior = 0.1;  // The inverse variance of a weight.
    odds.clear();
    for (const Cell label : classes) odds.push_back(score(label, input));
    const double best = *std::max_element(odds.begin(), odds.end());
    double total = 0;
    for (double& value : odds) total += value = std::exp(value - best);
    for (std::size_t k = 0; k < classes.size(); ++k) {
      const double step = rate(classes[k]);
      const auto keep = static_cast<T>(1 - step * kPrior / n_samples);
      const double slope = (k == 0 ? 1 : 0) - odds[k] / total;
      const auto add =
          static_cast<T>(std::abs(slope) > 1e-9 ? step * slope : 0);  // Subnormal numbers are slow.
      with_winner_kernels<T>(
          [&](auto kernels) { kernels.blend(weights.row(classes[k]), keep, add, input, width()); });
      T& bias = weights(classes[k], width());
      bias = keep * bias + add * kConstant;
      ++ages[classes[k]];
    }
  }

  Matrix<T> weights;  ///< (classes, the first layer's inputs + 1)
  std::vector<std::int64_t> ages;
  std::vector<double> odds;  ///< Working memory.
};

/// Sets `classes` to `label` and, from place `start` on, some others of `met` that `accept` lets through.
template <class Accept>
void choose_rivals(Cell label, const std::vector<Cell>& met, Index start, Index most, const Accept& accept,
                   std::vector<Cell>& classes) {
  const auto size = static_cast<Index>(met.size());
  classes.assign(1, label);
  for (Index k = 0, at = size > most ? start % size : 0; k < std::min(size, most);
       ++k, at = at + 1 < size ? at + 1 : 0) {
    if (met[at] != label && accept(met[at])) classes.push_back(met[at]);
  }
}

}  // namespace fewatoms::detail::bidirectional
