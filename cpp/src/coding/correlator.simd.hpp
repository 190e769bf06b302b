// Correlations with every atom, for many vectors at once.
#pragma once

#include "coding/tile.hpp"
#include "simd/scans.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

/// Vectors that several signals want correlated with every atom, gathered into one matrix product. Those
/// that are nearly all zeros cost only their nonzeros.
template <class T>
class Correlator {
 public:
  void clear(const Atoms<T>& atoms) {
    atoms_ = &atoms;
    count_ = 0;
  }

  Index count() const { return count_; }

  /// Room for the next vector, valid until the next call.
  T* add() {
    const Index width = atoms_->unit.stride;
    if ((count_ + 1) * width > capacity_) vectors_.grow(capacity_ = 2 * (count_ + 1) * width);
    return vectors_.data() + count_++ * width;
  }

  void run(Job& job) {
    run(MatrixView<T>(vectors_.data(), count_, atoms_->n_features, atoms_->unit.stride), job);
  }

  void run(MatrixView<T> vectors, Job& job) {
    stride_ = odd_stride<T>(atoms_->padded_count);
    const MatrixView<T> products(products_.reserve(vectors.rows * stride_), vectors.rows,
                                 padded<T>(atoms_->count), stride_);
    for (Index i = 0; i < products.rows; ++i) {
      for (Index j = products.cols; j < atoms_->padded_count; j += kLanes<T>)
        store(&products(i, j), Vec<T>{});
    }
    Index first = 0;
    for (Index i = 0; vectors.cols >= kLeastSparseFeatures && i < vectors.rows; ++i) {
      if (!correlate_nonzeros(vectors.row(i), products.row(i), products.cols)) continue;
      correlate(vectors.middle_rows(first, i - first), products.middle_rows(first, i - first), job);
      first = i + 1;
    }
    const Index rest = vectors.rows - first;
    correlate(vectors.middle_rows(first, rest), products.middle_rows(first, rest), job);
  }

  T* products(Index vector) { return products_.data() + vector * stride_; }

 private:
  static constexpr Index kLeastSparseFeatures = 256;
  // A nonzero that is looked up costs about as much as so many features do in the matrix product.
  static constexpr Index kLookupCost = 16;

  // Returns false for a vector with too many nonzeros, as soon as it has seen them.
  bool correlate_nonzeros(const T* vector, T* products, Index n_products) {
    const Index size = atoms_->n_features;
    const Index most = size / kLookupCost;
    std::int32_t* features = features_.reserve(most + kLanes<T>);
    T* values = values_.reserve(most + kLanes<T>);
    Index count = 0;
    for (Index j = 0; j < size; j += kLanes<T>) {
      count += __builtin_popcount(lane_bits(load(vector + j) != 0));
      if (count > most) return false;
    }
    count = 0;
    for (Index j = 0; j < size; j += kLanes<T>) {
      for (unsigned lanes = lane_bits(load(vector + j) != 0); lanes != 0; lanes &= lanes - 1) {
        const Index feature = j + __builtin_ctz(lanes);
        features[count] = static_cast<std::int32_t>(feature);
        values[count] = vector[feature];
        count += feature < size ? 1 : 0;
      }
    }
    constexpr Index kWidth = PackedMatrix<T>::kPanelWidth;
    for (Index col = 0; col < n_products; col += kWidth) {
      sum_rows<T>({atoms_->transposed->panel(col), size, kWidth}, features, values, count, products + col,
                  [](Index, auto sum) { return sum; });
    }
    return true;
  }

  void correlate(MatrixView<T> vectors, MatrixView<T> products, Job& job) const {
    if (vectors.rows == 0) return;
    // In slices, so that a huge dictionary cannot delay cancellation.
    const Index slice = round_up(ceil_div(Index{1} << 24, atoms_->n_features), kAtomPadding);
    for (Index first = 0; first < products.cols; first += slice) {
      multiply<T>(vectors, *atoms_->transposed,
                  products.middle_cols(first, minimum(slice, products.cols - first)), Update::kAssign, first);
      job.checkpoint();
    }
  }

  const Atoms<T>* atoms_ = nullptr;
  Buffer<T> vectors_;
  Buffer<T> products_;
  Buffer<std::int32_t> features_;
  Buffer<T> values_;
  Index capacity_ = 0;
  Index count_ = 0;
  Index stride_ = 0;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
