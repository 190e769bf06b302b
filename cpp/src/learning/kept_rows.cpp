#include "learning/kept_rows.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "coding/tile_loader.hpp"
#include "input/samples.hpp"
#include "runtime/check.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail {
namespace {

double given_weight(const TrainingRows& source, Index row) {
  return source.weights != nullptr ? source.weights[row] : 1;
}

// Its values, and after them its mask, if it has one.
template <class T>
void read_whole(const TrainingRows& source, Index row, std::vector<T>& values) {
  const Index size = source.X.cols;
  values.resize(source.known ? 2 * size : size);
  if (source.known) {
    read_observed(source.X, *source.known, row, values.data(), values.data() + size);
  } else {
    read_rows(source.X, row, MatrixView<T>(values.data(), 1, size), "X");
  }
}

}  // namespace

void require_training_rows(const TrainingRows& rows) {
  require_rows(rows.X, "X");
  require_signals(rows.X, "X", rows.known, rows.X.cols);
  double total = 0;
  for (Index row = 0; rows.weights != nullptr && row < rows.X.rows; ++row) {
    require(rows.weights[row] >= 0, "sample_weight must be at least 0, got ", rows.weights[row], " in row ",
            row);
    total += rows.weights[row];
  }
  require(std::isfinite(total), "sample_weight must have a finite sum");
}

template <class T>
void read_observed(const Samples& X, const Samples& known, Index row, T* values, T* mask) {
  read_rows(known, row, MatrixView<T>(mask, 1, X.cols), "known");
  convert_rows(X.middle_rows(row, 1), MatrixView<T>(values, 1, X.cols));
  for (Index j = 0; j < X.cols; ++j) {
    const T value = values[j];
    values[j] = mask[j] != 0 ? value : 0;
    mask[j] = mask[j] != 0 ? 1 : 0;
  }
  require(all_finite<T>({values, 1, X.cols}), "X contains NaN or infinity at a known position in row ", row);
}

template <class T>
void read_filled(const TrainingRows& source, Index first, MatrixView<T> target) {
  if (!source.known) {
    read_rows(source.X, first, target, "X");
    return;
  }
  std::vector<T> mask(target.cols);
  for (Index i = 0; i < target.rows; ++i) {
    T* values = target.row(i);
    read_observed(source.X, *source.known, first + i, values, mask.data());
    const auto seen = std::find(mask.begin(), mask.end(), T{1});
    if (seen == mask.end()) continue;
    // Measured from one of them, so that equal values give a constant row.
    const double origin = values[seen - mask.begin()];
    double sum = 0;
    double count = 0;
    for (Index j = 0; j < target.cols; ++j) {
      sum += mask[j] * (values[j] - origin);
      count += mask[j];
    }
    const auto mean = static_cast<T>(origin + sum / count);
    for (Index j = 0; j < target.cols; ++j) values[j] += (1 - mask[j]) * mean;
  }
}

KeptRows KeptRows::none_of(const TrainingRows& source) {
  KeptRows rows(source);
  rows.size_ = 0;
  return rows;
}

void KeptRows::keep(Index row, double weight) {
  if (row - runs_.back().row != size_ - runs_.back().place) runs_.push_back({size_, row});
  if (weight != 1 || is_weighted()) {
    weights_.resize(size_, 1);
    weights_.push_back(weight);
  }
  ++size_;
}

Index KeptRows::operator[](Index place) const {
  const auto is_before = [](Index wanted, const Run& run) { return wanted < run.place; };
  const Run& run = *std::prev(std::upper_bound(runs_.begin(), runs_.end(), place, is_before));
  return run.row + place - run.place;
}

// A running mean, because that of equal weights must be exact.
double KeptRows::mean_weight() const {
  double mean = size_ > 0 ? given_weight(source_, (*this)[0]) : 1;
  for (Index place = 1; source_.weights != nullptr && place < size_; ++place) {
    mean += (source_.weights[(*this)[place]] - mean) / static_cast<double>(place + 1);
  }
  return mean;
}

KeptRows KeptRows::weighed(double unit, bool split) const {
  if (source_.weights == nullptr && unit == 1) return *this;
  KeptRows rows = none_of(source_);
  for (Index place = 0; place < size_; ++place) {
    const Index row = (*this)[place];
    const double units = given_weight(source_, row) / unit;
    const auto copies = split ? std::max<Index>(1, static_cast<Index>(units)) : 1;
    for (Index copy = 0; copy < copies; ++copy)
      rows.keep(row, weight(place) * units / static_cast<double>(copies));
  }
  return rows;
}

template <class T>
KeptRows merge_copies(const KeptRows& rows, std::vector<double>& weights, Job& job) {
  const TrainingRows& source = rows.source();
  std::vector<T> values;
  std::vector<T> earlier;
  // A projection on a fixed direction, so that the units of X do not change the order.
  std::vector<double> direction(source.X.cols);
  Random random;
  std::generate(direction.begin(), direction.end(), [&] { return random.uniform() - 0.5; });
  std::vector<std::pair<double, Index>> keys;
  for (Index place = 0; place < rows.size(); ++place) {
    read_whole(source, rows[place], values);
    const double key = std::inner_product(direction.begin(), direction.end(), values.begin(), 0.0);
    keys.emplace_back(std::isnan(key) ? 0 : key, place);
    job.checkpoint();
  }
  std::sort(keys.begin(), keys.end());
  weights.assign(source.X.rows, 0);
  KeptRows merged = KeptRows::none_of({source.X, source.known, weights.data()});
  for (const auto& [key, place] : keys) {
    read_whole(source, rows[place], values);
    if (values != earlier) merged.keep(rows[place]);
    weights[merged[merged.size() - 1]] += rows.weight(place) * given_weight(source, rows[place]);
    std::swap(values, earlier);
    job.checkpoint();
  }
  return merged;
}

#define FEWATOMS_INSTANTIATE(T)                                                             \
  template void read_observed(const Samples&, const Samples&, Index, std::add_pointer_t<T>, \
                              std::add_pointer_t<T>);                                       \
  template void read_filled(const TrainingRows&, Index, MatrixView<T>);                     \
  template KeptRows merge_copies<T>(const KeptRows&, std::vector<double>&, Job&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail
