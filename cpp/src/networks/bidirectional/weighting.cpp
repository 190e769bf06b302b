#include "networks/bidirectional/weighting.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "input/samples.hpp"
#include "networks/bidirectional/state_reader.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::bidirectional {

Counted::Counted(Index n_rows, const Labels& y) {
  rows.reserve(n_rows);
  for (Index row = 0; row < n_rows; ++row) {
    if (y.weights != nullptr && y.weights[row] == 0) continue;
    rows.push_back(row);
    if (y.weights != nullptr) weights.push_back(y.weights[row]);
  }
}

template <class T>
void Counted::merge_copies(const Samples& X, const Labels& y) {
  constexpr std::size_t kFewSamples = 256;
  if (rows.size() > kFewSamples) return;
  Matrix<T> samples(static_cast<Index>(rows.size()), X.cols);
  gather_rows(X, rows.data(), samples.view(), "X");
  const auto precedes = [&](Index a, Index b) {
    const auto [ours, theirs] = std::mismatch(samples.row(a), samples.row(a) + X.cols, samples.row(b));
    return ours != samples.row(a) + X.cols ? *ours < *theirs : y.values[rows[a]] < y.values[rows[b]];
  };
  const double heaviest = weights.empty() ? 1 : *std::max_element(weights.begin(), weights.end());
  const double unit = std::isfinite(heaviest * kFewSamples) ? 1 : heaviest;
  std::map<Index, double, decltype(precedes)> totals(precedes);
  for (Index i = 0; i < samples.rows; ++i)
    totals[i] += weights.empty() ? 1 : std::max(weights[i] / unit, std::numeric_limits<double>::min());
  if (std::all_of(totals.begin(), totals.end(), [](const auto& total) { return total.second == 1; })) return;
  const std::vector<Index> all = std::exchange(rows, {});
  weights.clear();
  for (const auto& [place, total] : totals) {
    rows.push_back(all[place]);
    weights.push_back(total);
  }
}

template void Counted::merge_copies<float>(const Samples&, const Labels&);
template void Counted::merge_copies<double>(const Samples&, const Labels&);

void Weighting::extend(Index n_classes) {
  sizes_.resize(n_classes);
  means_.resize(n_classes);
}

void Weighting::count(Index label, double weight) {
  means_[label] += (weight - means_[label]) / static_cast<double>(++sizes_[label]);
}

std::vector<Index> Weighting::draw_rows(Counted counted, const Labels& y, bool streaming) {
  if (y.values == nullptr) return std::move(counted.rows);
  const std::size_t n_rows = counted.rows.size();
  const auto weight = [&](std::size_t i) { return counted.weights.empty() ? 1 : counted.weights[i]; };
  for (std::size_t i = 0; !streaming && i < n_rows; ++i) count(y.values[counted.rows[i]], weight(i));
  std::vector<Index> rows;
  for (std::size_t i = 0; i < n_rows; ++i) {
    const Index label = y.values[counted.rows[i]];
    if (streaming) count(label, weight(i));
    Random chance{streaming ? static_cast<std::uint64_t>(sizes_[label]) * INT32_MAX + label : i};
    const double share = std::min(weight(i) / means_[label], static_cast<double>(sizes_[label]));
    const double whole = std::floor(share);
    rows.insert(rows.end(), static_cast<Index>(whole) + (chance.uniform() < share - whole ? 1 : 0),
                counted.rows[i]);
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
