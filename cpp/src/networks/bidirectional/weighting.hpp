// Sample weights, for either rule. A class's mean weight multiplies its probability, as Bayes' rule says.
// Within a class, a sample is shown as often as its weight exceeds that mean, so no step is ever scaled.
#pragma once

#include <vector>

#include "fewatoms/bidirectional.hpp"

namespace fewatoms::detail::bidirectional {

class Weighting {
 public:
  void extend(Index n_classes);
  /// The rows to learn, ascending and with repeats. In a stream, the mean is that of the samples so far.
  std::vector<Index> draw_rows(Index n_rows, const Labels& y, bool streaming);
  /// What multiplies each class's probability. Empty if it is the same for all.
  std::vector<double> class_factors(bool balanced) const;

  void put(State& state) const;
  void restore(const State& state, const std::vector<std::int64_t>& class_counts);

 private:
  void count(Index label, double weight);

  std::vector<std::int64_t> sizes_;  ///< Each class's samples of positive weight.
  std::vector<double> means_;
};

}  // namespace fewatoms::detail::bidirectional
