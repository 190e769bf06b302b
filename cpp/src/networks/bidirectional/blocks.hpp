// Feeding samples to a rule, in blocks that end at fixed places of the stream.
#pragma once

#include <algorithm>

#include "input/samples.hpp"
#include "networks/bidirectional/network.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::bidirectional {

constexpr std::int32_t kNoLabel = -1;

/// Rows of a data set in the order of learning.
struct RowOrder {
  RowOrder(const std::vector<Index>& all) : RowOrder(all, 0, static_cast<Index>(all.size())) {}
  RowOrder(const std::vector<Index>& all, Index first, Index end)
      : rows(all.data() + first), count(end - first) {}

  Index operator[](Index i) const { return rows[i]; }
  /// At most `most` rows from place `first` on.
  RowOrder part(Index first, Index most = INT64_MAX) const {
    RowOrder result = *this;
    result.rows += first;
    result.count = std::min(count - first, most);
    return result;
  }

  const Index* rows;
  Index count;
};

/// Adds `row` to `order`: at a random place, or at the end.
inline void enlist(Index row, std::vector<Index>& order, bool shuffle, Random& random) {
  order.push_back(row);
  if (shuffle) std::swap(order.back(), order[random.below(static_cast<Index>(order.size()))]);
}

/// Rows in random order come from main memory, which is slow to start on each.
inline void prefetch_row(const Samples& X, Index row) {
  constexpr Index kMostBytes = 4096;
  const auto* start = static_cast<const char*>(X.middle_rows(row, 1).data);
  const Index bytes = X.col_bytes < kCacheLine ? std::min(X.cols * X.col_bytes, kMostBytes) : 0;
  for (Index at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(start + at);
}

/// Some samples as the first layer sees them.
template <class T>
struct Block {
  void read(const Network<T>& network, const Samples& X, const std::int32_t* y, RowOrder order, Index first,
            Index count, Job& job) {
    const Index stride = padded<T>(network.input_width);
    inputs = {memory.reserve(count * stride), count, network.input_width, stride};
    labels.resize(count);
    lengths.resize(count);
    for_each_row(count, X.cols, job, [&](Index i) {
      const Index row = order[first + i];
      if (first + i + 2 < order.count) prefetch_row(X, order[first + i + 2]);
      read_rows(X, row, inputs.middle_rows(i, 1).middle_cols(0, X.cols), "X");
      network.to_unit(inputs.middle_rows(i, 1), &lengths[i]);
      labels[i] = y != nullptr ? y[row] : kNoLabel;
    });
  }

  MatrixView<T> inputs;
  std::vector<std::int32_t> labels;
  std::vector<double> lengths;
  Buffer<T> memory;
};

/// The weights change fast at first and slowly later, so the screen is refitted ever more rarely.
template <class T>
void maintain_screen(Network<T>& network, CellWeights<T>& weights, WinnerSearch<T>& search, Job& job) {
  constexpr std::int64_t kFirstFit = 512;
  constexpr std::int64_t kLongestWait = 100000;
  if (network.n_seen < std::max(network.next_screen_fit, kFirstFit)) return;
  weights.fit_screen(job);
  search.retry_screen();
  network.next_screen_fit = network.n_seen + std::min(2 * network.n_seen, kLongestWait);
}

}  // namespace fewatoms::detail::bidirectional
