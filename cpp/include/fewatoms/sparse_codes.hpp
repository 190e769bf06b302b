// The sparse matrix that the coders return.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "fewatoms/views.hpp"

namespace fewatoms {
namespace detail {

void* resize_block(void* block, std::size_t bytes);
void free_block(void* block) noexcept;

}  // namespace detail

/// An array that grows in place. Unlike std::vector, it neither fills new elements nor holds two copies of a
/// large result while it grows.
template <class T>
class GrowingArray {
  static_assert(std::is_trivial_v<T>);

 public:
  GrowingArray() = default;
  GrowingArray(const GrowingArray&) = delete;
  GrowingArray& operator=(const GrowingArray&) = delete;
  GrowingArray(GrowingArray&& other) noexcept { *this = std::move(other); }
  GrowingArray& operator=(GrowingArray&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~GrowingArray() { detail::free_block(data_); }

  void resize(Index size) {
    if (size > capacity_) set_capacity(size + size / 4);
    size_ = size;
  }
  void shrink_to_fit() { set_capacity(size_); }

  Index size() const { return size_; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T& operator[](Index i) { return data_[i]; }
  const T& operator[](Index i) const { return data_[i]; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }

 private:
  void set_capacity(Index capacity) {
    data_ = static_cast<T*>(detail::resize_block(data_, static_cast<std::size_t>(capacity) * sizeof(T)));
    capacity_ = capacity;
  }

  T* data_ = nullptr;
  Index size_ = 0;
  Index capacity_ = 0;
};

/// Compressed sparse rows: signal i uses atoms[p] with coefficient values[p], for p from starts[i] up to
/// starts[i + 1]. Atoms ascend within a row, and no stored value is zero.
template <class T>
struct SparseCodes {
  Index n_atoms = 0;
  GrowingArray<std::int64_t> starts;
  GrowingArray<std::int32_t> atoms;
  GrowingArray<T> values;
  /// Signals that the fast solver handed to the safe one.
  Index n_repaired = 0;

  SparseCodes() { clear(); }

  Index rows() const { return starts.size() - 1; }

  /// Removes all rows and keeps the memory.
  void clear() {
    starts.resize(1);
    starts[0] = 0;
    atoms.resize(0);
    values.resize(0);
    n_repaired = 0;
  }
};

}  // namespace fewatoms
