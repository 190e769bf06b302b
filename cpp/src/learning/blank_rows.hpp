// Finding the rows that have nothing to teach, so that training can go as if they were not there.
#pragma once

#include <cstdint>
#include <vector>

#include "learning/kept_rows.hpp"

namespace fewatoms::detail {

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

/// Finds the blank rows, and refuses NaN and infinity. Faint rows and backgrounds are blank only beside
/// `least_rows` others, for which the `earlier` rows of a stream count too.
template <class T>
Survey<T> survey(const TrainingRows& source, Index least_rows, const Octaves& earlier, Job& job);

template <class T>
KeptRows rows_without(const BlankRows<T>& blank, const TrainingRows& source, Job& job);

}  // namespace fewatoms::detail
