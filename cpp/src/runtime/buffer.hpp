// Aligned scratch memory. Vector kernels use it in place of std::vector, whose code the linker would share
// between SIMD levels.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

constexpr Index kCacheLine = 64;

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) { return ceil_div(value, multiple) * multiple; }

/// `count` rounded up to whole cache lines, which are whole vectors at every SIMD level.
template <class T>
constexpr Index padded(Index count) {
  return round_up(count, kCacheLine / Index{sizeof(T)});
}

/// A stride of an odd number of cache lines, which spreads a column over all the cache's sets.
template <class T>
constexpr Index odd_stride(Index count) {
  return padded<T>(count) | padded<T>(1);
}

void* allocate_aligned(Index count, Index element_bytes);
void free_aligned(void* block) noexcept;

template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  /// `size` zeros.
  explicit Buffer(Index size) { assign_zeros(size); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) free_aligned(data_);  // A small call destroys hundreds that were never used.
  }

  /// Makes room for `size` elements. If it has to grow, their values are unspecified.
  T* reserve(Index size) {
    if (size > capacity_) {
      free_aligned(std::exchange(data_, nullptr));
      capacity_ = 0;
      data_ = static_cast<T*>(allocate_aligned(size, sizeof(T)));
      capacity_ = size;
    }
    return data_;
  }

  void assign_zeros(Index size) {
    if (size > 0) std::memset(reserve(size), 0, size * sizeof(T));
  }

  /// Makes room for `size` elements, keeps the old ones and sets the new ones to zero.
  void grow(Index size) {
    if (size <= capacity_) return;
    Buffer larger(size);
    if (capacity_ > 0) std::memcpy(larger.data_, data_, capacity_ * sizeof(T));
    *this = std::move(larger);
  }

  T* data() { return data_; }
  const T* data() const { return data_; }
  T& operator[](Index i) { return data_[i]; }
  const T& operator[](Index i) const { return data_[i]; }

 private:
  T* data_ = nullptr;
  Index capacity_ = 0;
};

}  // namespace fewatoms::detail
