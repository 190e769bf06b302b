// Sample weights, for either rule. A class's mean weight multiplies its probability, as Bayes' rule says.
// Within a class, a sample is shown as often as its weight exceeds that mean, so no step is ever scaled.
#pragma once

#include <vector>

#include "fewatoms/bidirectional.hpp"

namespace fewatoms::detail::bidirectional {

/// The labels of `count` rows from `first` on.
inline Labels middle_labels(const Labels& y, Index first, Index count) {
  if (y.values == nullptr) return y;
  return {y.values + first, count, y.n_classes, y.weights != nullptr ? y.weights + first : nullptr};
}

/// The samples of positive weight.
struct Counted {
  Counted(Index n_rows, const Labels& y);

  /// Gives few samples one form, whether they were weighted or repeated: each once, in sorted order. Among
  /// many, the random rounding of weights averages out.
  template <class T>
  void merge_copies(const Samples& X, const Labels& y);

  std::vector<Index> rows;
  std::vector<double> weights;  ///< One for each of those, or none if all are 1.
};

class Weighting {
 public:
  void extend(Index n_classes);
  /// The rows to learn, in the same order and with repeats. In a stream, the mean is that of the samples so
  /// far.
  std::vector<Index> draw_rows(Counted counted, const Labels& y, bool streaming);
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
