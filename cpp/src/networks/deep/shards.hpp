// Parallel sums over examples whose bits do not depend on the thread count.
#pragma once

#include <algorithm>
#include <vector>

#include "runtime/buffer.hpp"
#include "runtime/job.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail::deep {

/// Cuts the examples into shards by their number alone, and gives each shard its own sum.
template <class T>
class ShardedSum {
 public:
  /// Calls add(example, worker, sum), where `sum` has `size` values, and returns the total.
  template <class Add>
  T* operator()(Index count, Index size, double flops, Job& job, const Add& add) {
    constexpr Index kMaxShards = 16;
    const Index each = ceil_div(count, kMaxShards);
    const Index n_shards = ceil_div(count, each);
    require_memory(static_cast<double>(n_shards) * static_cast<double>(size) * sizeof(T), "the gradients");
    T* sums = sums_.reserve(n_shards * size);
    job.parallel_blocks(count, each, flops, [&](Index first, Index length, int worker) {
      T* sum = sums + first / each * size;
      std::fill_n(sum, size, T{0});
      for (Index i = first; i < first + length; ++i) {
        add(i, worker, sum);
        job.advance(1);
        job.checkpoint();
      }
    });
    for (Index shard = 1; shard < n_shards; ++shard) {
      for (Index j = 0; j < size; ++j) sums[j] += sums[shard * size + j];
    }
    return sums;
  }

 private:
  Buffer<T> sums_;
};

}  // namespace fewatoms::detail::deep
