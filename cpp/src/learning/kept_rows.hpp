// Which of the caller's rows training takes, how often, and with what weight.
#pragma once

#include <vector>

#include "fewatoms/dictionary_learning.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// Refuses empty X, a mask that does not fit it, and weights that are negative or not finite.
void require_training_rows(const TrainingRows& rows);

/// Reads a row with zeros for its missing values, and its mask as ones and zeros. Refuses NaN and infinity
/// elsewhere.
template <class T>
void read_observed(const Samples& X, const Samples& known, Index row, T* values, T* mask);

/// Reads target.rows checked rows. The mean of a row's known values stands in for its missing ones.
template <class T>
void read_filled(const TrainingRows& source, Index first, MatrixView<T> target);

/// A list of rows. It is stored as runs, so leaving few out takes little memory.
class KeptRows {
 public:
  /// All of them, with a weight of one.
  KeptRows(const TrainingRows& source) : source_(source), runs_{{0, 0}}, size_(source.X.rows) {}
  KeptRows(const Samples& X) : KeptRows(TrainingRows(X)) {}
  template <class T>
  KeptRows(const Matrix<T>& X) : KeptRows(TrainingRows(X)) {}
  static KeptRows none_of(const TrainingRows& source);

  void keep(Index row, double weight = 1);

  const TrainingRows& source() const { return source_; }
  const Samples& samples() const { return source_.X; }
  Index size() const { return size_; }
  /// The row of X that is kept in this place.
  Index operator[](Index place) const;
  bool is_weighted() const { return !weights_.empty(); }
  double weight(Index place) const { return is_weighted() ? weights_[place] : 1; }
  /// The source's weight, which weight() does not include.
  double given_weight(Index place) const {
    return source_.weights != nullptr ? source_.weights[(*this)[place]] : 1;
  }

  /// The mean of the source's weights.
  double mean_weight() const;
  /// These rows with the source's weights, in units of `unit`. If `split`, a heavy row comes as often as it
  /// has units, so that it is drawn, counted and remembered as its copies would be.
  KeptRows weighed(double unit, bool split) const;

 private:
  struct Run {
    Index place;
    Index row;
  };

  TrainingRows source_;
  std::vector<Run> runs_;
  std::vector<double> weights_;
  Index size_;
};

}  // namespace fewatoms::detail
