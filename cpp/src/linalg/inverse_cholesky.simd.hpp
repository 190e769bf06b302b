// The Cholesky factor L of the active atoms' Gram matrix, under updates and downdates.
//
// It is held as R = L⁻¹, which turns triangular solves, whose steps wait on each other, into products. Row i
// of R says how the i-th orthonormal direction is made of the active atoms. Each row starts with `carried`
// more columns, which hold anything linear in that direction and go through the same updates.
#pragma once

#include "simd/scans.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

/// Four vectors, unless those are more than two cache lines.
constexpr int kVectorsPerRun = minimum<int>(4, 2 * kCacheLine / kVectorBytes);

template <class T>
class InverseCholesky {
 public:
  /// Empties the factor. `carried` is a whole number of vectors.
  void reset(Index carried) {
    if (carried != carried_) capacity_ = 0;
    carried_ = carried;
    size_ = 0;
    make_room();
  }

  Index size() const { return size_; }
  Index stride() const { return stride_; }
  T* row(Index i) { return rows_.data() + i * stride_; }
  /// The row after the last, where combine() and remove() leave their results.
  T* spare() { return row(size_); }

  /// spare() = Σ weights[i · step] · row(i), zero beyond the carried columns and size() columns.
  [[gnu::flatten]] T* combine(const T* weights, Index step) {
    T* target = spare();
    const Index width = round_up(carried_ + size_ + 1, kBlock);
    for (Index col = 0; col < width; col += kBlock) {
      Vec<T> sums[kBlockVectors] = {};
      const Index first = maximum<Index>(0, col - carried_);  // Rows above this one are zero here.
      const T* source = row(first) + col;
      for (Index i = first; i < size_; ++i, source += stride_) {
        const Vec<T> weight = broadcast(weights[i * step]);
        unroll<kBlockVectors>([&](auto v) { sums[v] += weight * load(source + v * kLanes<T>); });
      }
      unroll<kBlockVectors>([&](auto v) { store(target + col + v * kLanes<T>, sums[v]); });
    }
    store(target + width, Vec<T>{});  // remove() reads one column further.
    return target;
  }

  /// For a factor with no carried columns: computes R · vector, and returns its squared length. `vector` is
  /// finite through its last whole vector and group of four.
  T project(const T* vector) {
    const Index size = size_;
    const Index stride = stride_;
    T* const products = work_.reserve(3 * capacity_);
    // Zeros in the spare row and those after it complete the last group.
    T* const after = spare();
    for (Index col = 0; col <= (size | (kGroup - 1)); col += kLanes<T>) {
      unroll<kGroup>([&](auto g) { store(after + g * stride + col, Vec<T>{}); });
    }
    const T* rows = rows_.data();
    for (Index first = 0; first < size; first += kGroup, rows += kGroup * stride) {
      Vec<T> sums[kGroup] = {};
      for (Index col = 0; col < first + kGroup; col += kLanes<T>) {
        const Vec<T> values = pinned(load(vector + col));
        unroll<kGroup>([&](auto g) { sums[g] += values * load(rows + g * stride + col); });
      }
      store_lane_sums(sums, products + first);
    }
    T squares[kGroup] = {};
    for (Index i = 0; i < size; i += kGroup) {
      unroll<kGroup>([&](auto g) { squares[g] += products[i + g] * products[i + g]; });
    }
    return (squares[0] + squares[1]) + (squares[2] + squares[3]);
  }

  /// After project(): spare() = −Rᵀ R · vector.
  void subtract_projection() {
    const Index stride = stride_;
    T* const target = spare();
    // The last group first, while the spare row in it is still zero.
    for (Index first = round_up(size_, kGroup) - kGroup; first >= 0; first -= kGroup) {
      const T* rows = row(first);
      Vec<T> weights[kGroup];
      unroll<kGroup>([&](auto g) { weights[g] = broadcast(work_[first + g]); });
      for (Index col = 0; col < first + kGroup; col += kLanes<T>) {
        Vec<T> change = weights[0] * load(rows + col);
        unroll<kGroup - 1>([&](auto g) { change += weights[g + 1] * load(rows + (g + 1) * stride + col); });
        store(target + col, load(target + col) - change);
      }
    }
  }

  /// Keeps the first `size` atoms.
  void truncate(Index size) { size_ = size; }

  /// The update. spare() holds the new atom less its projection on the others, apart from its own coefficient
  /// of one; `inverse_pivot` is one over that remainder's length. Adds `factor` times the new row to
  /// `follower`.
  void append(T inverse_pivot, T factor, T* follower) {
    T* target = spare();
    const auto own = static_cast<LaneInt<T>>(carried_ + size_);
    Vec<LaneInt<T>> columns = lane_numbers<LaneInt<T>>();
    for (Index col = 0; col <= own; col += kLanes<T>, columns += kLanes<T>) {
      const Vec<T> values = (columns == own ? broadcast(T{1}) : load(target + col)) * inverse_pivot;
      store(target + col, values);
      store(follower + col, load(follower + col) + factor * values);
    }
    ++size_;
    make_room();
  }

  /// The downdate: Givens rotations gather column `position` of R into one row, which leaves with that
  /// column. Returns the lost direction's squared length; spare() holds that direction, not normalized.
  T remove(Index position) {
    T* entries = work_.reserve(3 * capacity_);
    T* keep = entries + capacity_;
    T* mix = keep + capacity_;
    const Index gone = carried_ + position;
    entries[position] = row(position)[gone];
    T total = entries[position] * entries[position];
    for (Index i = position + 1; i < size_; ++i) {
      entries[i] = row(i)[gone];
      const T before = total;
      total += entries[i] * entries[i];
      const T inverse = 1 / square_root(before * total);
      keep[i] = before * inverse;
      mix[i] = entries[i] * inverse;
    }
    Vec<LaneInt<T>> columns = lane_numbers<LaneInt<T>>();
    for (Index col = 0; col < carried_ + size_; col += kLanes<T>, columns += kLanes<T>) {
      const auto stays = columns < static_cast<LaneInt<T>>(gone);
      const auto closed_up = [&](const T* source) { return stays ? load(source) : load(source + 1); };
      Vec<T> gathered = col <= gone ? entries[position] * closed_up(row(position) + col) : Vec<T>{};
      for (Index i = maximum(position + 1, col - carried_); i < size_; ++i) {
        const Vec<T> values = closed_up(row(i) + col);
        store(row(i - 1) + col, keep[i] * values - mix[i] * gathered);
        gathered += entries[i] * values;
      }
      store(row(size_ - 1) + col, gathered);
    }
    --size_;
    return total;
  }

  /// Replaces the carried columns M by R · M, and `vector` by R · vector. They are a whole number of runs.
  [[gnu::flatten]] void transform(T* vector) {
    constexpr int kVectors = kVectorsPerRun;
    // Two rows at a time, from the bottom, because each needs only those above it.
    for (Index lower = size_ - 1; lower >= 0; lower -= 2) {
      const Index pair[2] = {lower, maximum<Index>(lower - 1, 0)};
      const T* weights[2] = {row(pair[0]) + carried_, row(pair[1]) + carried_};
      T products[2] = {};
      for (Index col = 0; col < carried_; col += kVectors * kLanes<T>) {
        Vec<T> sums[2][kVectors] = {};
        products[0] = products[1] = 0;
        const T* source = row(0) + col;
        for (Index i = 0; i <= lower; ++i, source += stride_) {
          const Vec<T> factors[2] = {broadcast(weights[0][i]), broadcast(weights[1][i])};
          unroll<2>([&](auto r) { products[r] += factors[r][0] * vector[i]; });
          unroll<kVectors>([&](auto v) {
            const Vec<T> values = pinned(load(source + v * kLanes<T>));
            unroll<2>([&](auto r) { sums[r][v] += factors[r] * values; });
          });
        }
        unroll<2 * kVectors>([&](auto n) {
          store(row(pair[n / kVectors]) + col + n % kVectors * kLanes<T>, sums[n / kVectors][n % kVectors]);
        });
      }
      unroll<2>([&](auto r) { vector[pair[r]] = products[r]; });
    }
  }

 private:
  static constexpr int kGroup = 4;
  static constexpr int kBlockVectors = 2 * kVectorsPerRun;
  static constexpr Index kBlock = kBlockVectors * kLanes<T>;

  void make_room() {
    if (size_ >= capacity_) grow();
  }

  [[gnu::noinline]] void grow() {
    const Index capacity = round_up(carried_ + maximum<Index>(2 * size_, 32), kBlock) - carried_;
    const Index stride = odd_stride<T>(carried_ + capacity + 1);
    Buffer<T> rows((capacity + kGroup) * stride);
    for (Index i = 0; i < size_; ++i) std::memcpy(&rows[i * stride], row(i), stride_ * sizeof(T));
    rows_ = std::move(rows);
    capacity_ = capacity;
    stride_ = stride;
  }

  Buffer<T> rows_;
  Buffer<T> work_;
  Index carried_ = 0;
  Index size_ = 0;
  Index capacity_ = 0;
  Index stride_ = 0;
};

/// Removes entry `position` of `count`, and leaves a zero after the rest.
template <class T>
void erase_entry(T* values, Index position, Index count) {
  std::memmove(values + position, values + position + 1, (count - position - 1) * sizeof(T));
  values[count - 1] = 0;
}

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
