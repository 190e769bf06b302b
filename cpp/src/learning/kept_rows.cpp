#include "learning/kept_rows.hpp"

#include <algorithm>
#include <cmath>

#include "coding/tile_loader.hpp"
#include "input/samples.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {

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
  double mean = size_ > 0 ? given_weight(0) : 1;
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
    const double units = given_weight(place) / unit;
    const auto copies = split ? std::max<Index>(1, static_cast<Index>(units)) : 1;
    for (Index copy = 0; copy < copies; ++copy)
      rows.keep(row, weight(place) * units / static_cast<double>(copies));
  }
  return rows;
}

#define FEWATOMS_INSTANTIATE(T)                                                             \
  template void read_observed(const Samples&, const Samples&, Index, std::add_pointer_t<T>, \
                              std::add_pointer_t<T>);                                       \
  template void read_filled(const TrainingRows&, Index, MatrixView<T>);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms::detail
