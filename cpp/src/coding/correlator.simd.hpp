// Correlations with every atom, for many vectors at once.
#pragma once

#include "coding/tile.hpp"
#include "simd/vector.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

/// Vectors that several signals want correlated with every atom, gathered into one matrix product.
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
    // In slices, so that a huge dictionary cannot delay cancellation.
    const Index slice = round_up(ceil_div(Index{1} << 24, atoms_->n_features), kAtomPadding);
    for (Index first = 0; first < products.cols; first += slice) {
      multiply<T>(vectors, *atoms_->transposed,
                  products.middle_cols(first, minimum(slice, products.cols - first)), Update::kAssign, first);
      job.checkpoint();
    }
  }

  T* products(Index vector) { return products_.data() + vector * stride_; }

 private:
  const Atoms<T>* atoms_ = nullptr;
  Buffer<T> vectors_;
  Buffer<T> products_;
  Index capacity_ = 0;
  Index count_ = 0;
  Index stride_ = 0;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
