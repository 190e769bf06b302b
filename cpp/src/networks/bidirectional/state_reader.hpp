// Reading a state that may be damaged.
#pragma once

#include <algorithm>

#include "fewatoms/state.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail::bidirectional {

template <class V>
void require_within(const std::vector<V>& values, double least, double most, const char* name) {
  const auto within = [&](V value) {
    return static_cast<double>(value) >= least && static_cast<double>(value) <= most;
  };
  require(std::all_of(values.begin(), values.end(), within), "the state's ", name, " is out of range");
}

/// Reads an entry whose values lie in [least, most]. Counts stay far enough from overflow to be summed.
struct StateReader {
  static constexpr double kMostCount = 1e12;
  const State& state;

  template <class V>
  V scalar(const char* name, double least = 0, double most = kMostCount) const {
    const V value = state.scalar<V>(name);
    require_within<V>({value}, least, most, name);
    return value;
  }
  template <class V>
  std::vector<V> vector(const char* name, Index size, double least = 0, double most = kMostCount) const {
    std::vector<V> values = state.vector<V>(name, size);
    require_within(values, least, most, name);
    return values;
  }
  template <class V>
  Matrix<V> matrix(const char* name, Index rows, Index cols, double least = 0,
                   double most = kMostCount) const {
    Matrix<V> values = state.matrix<V>(name, rows, cols);
    require_within(values.values, least, most, name);
    return values;
  }
  template <class V>
  Matrix<V> unit_matrix(const char* name, Index rows, Index cols) const {
    return matrix<V>(name, rows, cols, -1.001, 1.001);
  }
};

}  // namespace fewatoms::detail::bidirectional
