// Training the convolutions on maps that were coded once.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "networks/deep/convolutions.hpp"
#include "networks/deep/head.hpp"

namespace fewatoms::detail::deep {

/// The map of each view of `count` examples from `first` on, in a byte per value.
class StoredMaps {
 public:
  StoredMaps(const MapShape& shape, Index first, Index count, Index n_views);

  const MapShape& shape() const { return shape_; }
  Index n_views() const { return n_views_; }
  Index first() const { return first_; }
  Index size() const { return static_cast<Index>(steps_.size()) / n_views_; }
  /// Whether `example` belongs here, and its last view is yet to be stored.
  bool lacks(Index example) const { return example >= first_ && steps_[slot_of(example, n_views_ - 1)] < 0; }

  /// Threads may store different maps at once.
  template <class T>
  void store(Index example, Index view, const T* map) {
    const Index slot = slot_of(example, view);
    T largest = 0;
    const Index size = shape_.size();
    for (Index i = 0; i < size; ++i) largest = std::max(largest, std::abs(map[i]));
    steps_[slot] = static_cast<float>(largest / kLevels);
    std::int8_t* bytes = &bytes_[slot * size];
    for (Index i = 0; i < size; ++i) {
      const T value = largest > 0 ? map[i] / largest * kLevels : 0;
      bytes[i] = static_cast<std::int8_t>(value + std::copysign(T{0.5}, value));
    }
  }
  /// Reads the channels of one cell.
  void load(Index example, Index view, Index cell, float* values) const;

 private:
  static constexpr int kLevels = 127;

  Index slot_of(Index example, Index view) const { return (example - first_) * n_views_ + view; }

  MapShape shape_;
  Index first_;
  Index n_views_;
  Buffer<std::int8_t> bytes_;
  std::vector<float> steps_;  ///< The value of a byte of 1 in each map.
};

/// Learns from the first targets.rows of `maps`. The outputs are logits, or a regression's targets less the
/// bias of `head` and in units of its spread.
Convolutions<float> train_convolutions(const StoredMaps& maps, const WeightedRows& targets, const Head& head,
                                       std::uint64_t seed, Job& job);

/// The mean outputs over the views of `count` examples from `first` on.
Matrix<double> outputs_for(const Convolutions<float>& network, const StoredMaps& maps, Index first,
                           Index count, Job& job);

}  // namespace fewatoms::detail::deep
