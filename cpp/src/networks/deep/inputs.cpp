#include "networks/deep/inputs.hpp"

#include <algorithm>
#include <functional>

#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::deep {

void require_shape(const Inputs& X, const MapShape& shape) {
  if (X.starts.empty()) {
    require_width(X.values, shape.size(), "X");
    return;
  }
  require(shape.height == 1, "X holds series of unequal length, but the network is for images");
  require_width(X.values, shape.channels, "a step of X");
  require(X.starts.front() == 0 && X.starts.back() == X.values.rows,
          "the starts of X must run from 0 to its number of steps");
  const auto empty = std::adjacent_find(X.starts.begin(), X.starts.end(), std::greater_equal<>());
  require(empty == X.starts.end(), "series ", empty - X.starts.begin(), " of X is empty");
}

template <class T>
void require_finite_inputs(const Inputs& X, Job& job) {
  if (X.starts.empty()) {
    require_finite<T>(X.values, "X", job);
    return;
  }
  std::vector<T> values;
  for (Index row = 0; row < X.size(); ++row) {
    read_input(X, row, values);
    job.checkpoint();
  }
}

template <class T>
void read_input(const Inputs& X, Index row, std::vector<T>& values) {
  if (X.starts.empty()) {
    values.resize(X.values.cols);
    read_rows<T>(X.values, row, {values.data(), 1, X.values.cols}, "X");
    return;
  }
  const Samples steps = X.values.middle_rows(X.starts[row], X.starts[row + 1] - X.starts[row]);
  values.resize(steps.rows * steps.cols);
  require(convert_rows<T>(steps, {values.data(), steps.rows, steps.cols}), "series ", row,
          " of X contains NaN or infinity");
}

DistinctRows distinct_rows(const Inputs& X, const Matrix<double>& labels, const std::vector<double>& weights,
                           std::uint64_t seed, Job& job) {
  std::vector<Index> sorted;
  for (Index row = 0; row < X.size(); ++row) {
    if (weights.empty() || weights[row] > 0) sorted.push_back(row);
  }
  require(!sorted.empty(), "every sample has a weight of zero");
  std::vector<double> left;
  std::vector<double> right;
  const auto precedes = [&](Index a, Index b) {
    job.checkpoint();
    read_input(X, a, left);
    read_input(X, b, right);
    left.insert(left.end(), labels.row(a), labels.row(a) + labels.cols);
    right.insert(right.end(), labels.row(b), labels.row(b) + labels.cols);
    return left.size() != right.size() ? left.size() < right.size() : left < right;
  };
  std::sort(sorted.begin(), sorted.end(), precedes);

  DistinctRows merged;
  for (const Index row : sorted) {
    if (merged.rows.empty() || precedes(merged.rows.back(), row)) {
      merged.rows.push_back(row);
      merged.weights.push_back(0);
    }
    merged.weights.back() += weights.empty() ? 1 : weights[row];
  }
  DistinctRows shuffled;
  for (const Index i : Random{seed}.permutation(static_cast<Index>(merged.rows.size()))) {
    shuffled.rows.push_back(merged.rows[i]);
    shuffled.weights.push_back(merged.weights[i]);
  }
  return shuffled;
}

template void require_finite_inputs<float>(const Inputs&, Job&);
template void require_finite_inputs<double>(const Inputs&, Job&);
template void read_input(const Inputs&, Index, std::vector<float>&);
template void read_input(const Inputs&, Index, std::vector<double>&);

}  // namespace fewatoms::detail::deep
