// Finding the rows that have nothing to teach, so that training can go as if they were not there.
#pragma once

#include <cstdint>
#include <vector>

#include "fewatoms/dictionary_learning.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// Some rows of X, in order. They are stored as runs, so leaving few out takes little memory.
class KeptRows {
 public:
  /// All of them.
  KeptRows(const Samples& X) : samples_(X), runs_{{0, 0}}, size_(X.rows) {}
  template <class T>
  KeptRows(const Matrix<T>& X) : KeptRows(Samples(X)) {}
  static KeptRows none_of(const Samples& X);

  /// `row` lies after all that are kept so far.
  void keep(Index row);

  const Samples& samples() const { return samples_; }
  Index size() const { return size_; }
  bool is_whole() const { return size_ == samples_.rows; }
  /// The row of X that is kept in this place.
  Index operator[](Index place) const;

 private:
  struct Run {
    Index place;
    Index row;
  };

  Samples samples_;
  std::vector<Run> runs_;
  Index size_;
};

/// How many rows have their detail in each octave: counts[i] from 2^(first + i) up to twice that.
struct Octaves {
  int first = 0;
  std::vector<std::int64_t> counts;
  Matrix<double> faint_directions;  ///< Of the latest rows in a crowd of low octaves, to tell if it is noise.

  void add(int octave);

  State state() const;
  static Octaves from_state(const State& state);
};

template <class T>
struct Survey {
  BlankRows<T> blank;
  KeptRows rows;
  Octaves octaves;  ///< Of X and of the earlier rows, the faint ones included.
};

/// Finds the blank rows of X, and refuses NaN and infinity. Faint rows and backgrounds are blank only beside
/// `least_rows` others, for which the `earlier` rows of a stream count too.
template <class T>
Survey<T> survey(const Samples& X, Index least_rows, const Octaves& earlier, Job& job);

template <class T>
KeptRows rows_without(const BlankRows<T>& blank, const Samples& X, Job& job);

}  // namespace fewatoms::detail
