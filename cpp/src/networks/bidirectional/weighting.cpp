#include "networks/bidirectional/weighting.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "networks/bidirectional/state_reader.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::bidirectional {

void Weighting::extend(Index n_classes) {
  sizes_.resize(n_classes);
  means_.resize(n_classes);
}

void Weighting::count(Index label, double weight) {
  if (weight > 0) means_[label] += (weight - means_[label]) / static_cast<double>(++sizes_[label]);
}

std::vector<Index> Weighting::draw_rows(Index n_rows, const Labels& y, bool streaming) {
  std::vector<Index> rows;
  if (y.values == nullptr) {
    rows.resize(n_rows);
    std::iota(rows.begin(), rows.end(), Index{0});
    return rows;
  }
  const auto weight = [&](Index row) { return y.weights != nullptr ? y.weights[row] : 1; };
  for (Index row = 0; !streaming && row < n_rows; ++row) count(y.values[row], weight(row));
  std::uint64_t n_drawn = 0;
  for (Index row = 0; row < n_rows; ++row) {
    if (weight(row) == 0) continue;
    const Index label = y.values[row];
    if (streaming) count(label, weight(row));
    Random chance{streaming ? static_cast<std::uint64_t>(sizes_[label]) * INT32_MAX + label : n_drawn++};
    const double share = std::min(weight(row) / means_[label], static_cast<double>(sizes_[label]));
    const double whole = std::floor(share);
    rows.insert(rows.end(), static_cast<Index>(whole) + (chance.uniform() < share - whole ? 1 : 0), row);
  }
  return rows;
}

std::vector<double> Weighting::class_factors(bool balanced) const {
  std::vector<double> factors(sizes_.size());
  double least = HUGE_VAL;
  double most = 0;
  for (std::size_t label = 0; label < sizes_.size(); ++label) {
    if (sizes_[label] == 0) continue;
    factors[label] = balanced ? 1 / static_cast<double>(sizes_[label]) : means_[label];
    least = std::min(least, factors[label]);
    most = std::max(most, factors[label]);
  }
  if (least >= most) return {};
  for (double& factor : factors) factor /= most;
  return factors;
}

void Weighting::put(State& state) const {
  state.put_vector("class_sizes", sizes_);
  state.put_vector("class_weights", means_);
}

void Weighting::restore(const State& state, const std::vector<std::int64_t>& class_counts) {
  const StateReader read{state};
  const auto n_classes = static_cast<Index>(class_counts.size());
  const bool saved = state.has("class_sizes");  // Files up to version 0.2 have no weights.
  sizes_ = saved ? read.vector<std::int64_t>("class_sizes", n_classes) : class_counts;
  means_.assign(n_classes, 1);
  if (saved) means_ = read.vector<double>("class_weights", n_classes, 0, HUGE_VAL);
}

}  // namespace fewatoms::detail::bidirectional
