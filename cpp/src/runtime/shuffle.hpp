// A random order of any number of items, in constant memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "runtime/random.hpp"

namespace fewatoms::detail {

/// A Feistel network permutes the next power of four; walking its cycles skips the values out of range.
class Shuffle {
 public:
  Shuffle(Index count, Random& random) : count_(static_cast<std::uint64_t>(count)), key_(random.next()) {
    while (half_bits_ < 32 && (count_ >> (2 * half_bits_)) > 0) ++half_bits_;
  }

  /// The item at `position`, which is below the count.
  Index operator[](Index position) const {
    Index item = 0;
    fill(position, 1, &item);
    return item;
  }

  /// The items at `size` positions from `first`. Their chains of products overlap, so many at once are
  /// faster.
  void fill(Index first, Index size, Index* items) const {
    constexpr Index kGroup = 64;
    for (Index start = 0; start < size; start += kGroup) {
      std::uint64_t values[kGroup];
      Index places[kGroup];
      Index walking = std::min(kGroup, size - start);
      for (Index i = 0; i < walking; ++i) {
        places[i] = start + i;
        values[i] = static_cast<std::uint64_t>(first + start + i);
      }
      while (walking > 0) {
        permute(values, walking);
        for (Index i = 0, before = std::exchange(walking, 0); i < before; ++i) {
          items[places[i]] = static_cast<Index>(values[i]);
          places[walking] = places[i];
          values[walking] = values[i];
          walking += values[i] >= count_ ? 1 : 0;
        }
      }
    }
  }

 private:
  void permute(std::uint64_t* values, Index size) const {
    constexpr std::uint64_t kRounds = 6;
    const unsigned shift = half_bits_;
    const std::uint64_t mask = (std::uint64_t{1} << shift) - 1;
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      const std::uint64_t key = key_ ^ round << 32U;
      for (Index i = 0; i < size; ++i) {
        const std::uint64_t right = values[i] & mask;
        values[i] = right << shift | ((values[i] >> shift ^ Random{key ^ right}.next()) & mask);
      }
    }
  }

  std::uint64_t count_;
  std::uint64_t key_;
  unsigned half_bits_ = 2;
};

}  // namespace fewatoms::detail
