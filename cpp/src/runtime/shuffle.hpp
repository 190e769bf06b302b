// A random order of any number of items, in constant memory.
#pragma once

#include <cstdint>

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
    std::uint64_t value = permute(static_cast<std::uint64_t>(position));
    while (value >= count_) value = permute(value);
    return static_cast<Index>(value);
  }

 private:
  std::uint64_t permute(std::uint64_t value) const {
    constexpr std::uint64_t kRounds = 6;
    const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
    std::uint64_t left = value >> half_bits_;
    std::uint64_t right = value & mask;
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      left ^= Random{key_ ^ (round << 32U | right)}.next() & mask;
      std::swap(left, right);
    }
    return left << half_bits_ | right;
  }

  std::uint64_t count_;
  std::uint64_t key_;
  unsigned half_bits_ = 2;
};

}  // namespace fewatoms::detail
