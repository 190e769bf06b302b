// Training a map on a data set, or on a stream of which it keeps a summary.
#pragma once

#include <memory>

#include "networks/map/ordering.hpp"

namespace fewatoms::detail::map {

/// What a map has learned. It never changes, so copies of the map share it.
template <class T>
struct Learned {
  Layout<T> layout;
  std::vector<std::int64_t> wins;
  /// The summary of all samples: the means of what the cells had won, and then the `n_recent` samples since.
  Matrix<T> points;
  std::vector<double> masses;
  std::int64_t n_recent = 0;
  std::int64_t n_learned = 0;
  std::int64_t n_ordered = 0;  ///< n_learned, when the map was last laid out.
};

/// Reads and prepares `count` rows of X, from `first` on or as listed, and appends those with a direction.
template <class T>
void append_rows(const Samples& X, Index first, const Index* listed, Index count, Metric metric,
                 Matrix<T>& rows, Job& job);

template <class T>
std::shared_ptr<const Learned<T>> learn_all(const Samples& X, const MapOptions& options, Job& job);

/// How many samples a stream gathers after it has learned `n_learned`.
Index block_size(std::int64_t n_learned, Grid grid);

/// `before` is null at the start of the stream.
template <class T>
std::shared_ptr<const Learned<T>> learn_block(const Learned<T>* before, const Matrix<T>& block,
                                              const MapOptions& options, Job& job);

}  // namespace fewatoms::detail::map
