// One signal and its dictionary, as every solver sees them. This is the only place that knows about missing
// values.
#pragma once

#include <limits>

#include "kernels/coding.hpp"
#include "kernels/vector/simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

template <class T>
constexpr T kEpsilon = std::numeric_limits<T>::epsilon();

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <class T>
[[gnu::always_inline]] inline T absolute(T value) {
  return static_cast<T>(__builtin_fabs(value));
}

template <class T>
[[gnu::always_inline]] inline T square_root(T value) {
  return static_cast<T>(__builtin_sqrt(value));  // Compilers narrow this to the float instruction.
}

/// The sign bits of `values` if coefficients may be negative, else nothing. flip() by them gives magnitudes.
template <class T>
struct Sides {
  using Bits = Vec<LaneInt<T>>;
  Bits sign_bit;

  explicit Sides(bool positive) : sign_bit(positive ? Bits{} : reinterpret_cast<Bits>(-Vec<T>{})) {}
  Vec<T> size(Vec<T> values) const {
    return reinterpret_cast<Vec<T>>(reinterpret_cast<Bits>(values) & ~sign_bit);
  }
  T largest(const T* values, Index count) const {
    Vec<T> top = {};
    for (Index j = 0; j < count; j += kLanes<T>) top = maximum(top, size(load(values + j)));
    return lane_max(top);
  }
  /// `values`, negated in the lanes where size() negates `by`.
  Vec<T> flip(Vec<T> values, Vec<T> by) const {
    return reinterpret_cast<Vec<T>>(reinterpret_cast<Bits>(values) ^ (reinterpret_cast<Bits>(by) & sign_bit));
  }
};

template <class T>
struct Best {
  T value;
  Index index;
};

/// The running maximum of each lane, and where it was. Of equal values the first stays; NaN never wins.
template <class T>
struct BestLanes {
  Vec<T> values = broadcast(-kInfinity<T>);
  Vec<LaneInt<T>> starts = {};

  void offer(Vec<T> candidates, Index start) {
    starts = candidates > values ? broadcast(static_cast<LaneInt<T>>(start)) : starts;
    values = maximum(candidates, values);
  }

  Vec<LaneInt<T>> indices() const { return starts + lane_numbers<LaneInt<T>>(); }

  Best<T> best() const {
    const auto larger = [](auto a, auto b) { return maximum(a, b); };
    const auto smaller = [](auto a, auto b) { return minimum(a, b); };
    const Vec<T> top = fold(values, larger);
    return {top[0], fold(values == top ? indices() : broadcast<LaneInt<T>>(INT32_MAX), smaller)[0]};
  }
};

template <class T>
[[gnu::always_inline]] inline void prefetch(const T* values, Index count) {
  for (Index j = 0; j < count; j += padded<T>(1)) __builtin_prefetch(values + j);
}

template <class T>
T absolute_sum(const T* values, Index count) {
  Vec<T> sums = {};
  for (Index i = 0; i < count; i += kLanes<T>) {
    const auto inside = lane_numbers<LaneInt<T>>() < static_cast<LaneInt<T>>(count - i);
    sums += inside ? magnitude(load(values + i)) : Vec<T>{};
  }
  return lane_sum(sums);
}

/// result = start − Σ weights[i] · rows[picks[i]], over whole vectors. `result` may be `start`.
template <class T>
void subtract_rows(const T* start, MatrixView<const T> rows, const std::int32_t* picks, const T* weights,
                   Index count, Index width, T* result) {
  // A few long streams at a time suit the prefetcher better than a short piece of every row.
  constexpr int kGroup = 4;
  if (count == 0 && result != start) std::memcpy(result, start, width * sizeof(T));
  for (Index first = 0; first < count; first += kGroup, start = result) {
    const T* row[kGroup];
    Vec<T> weight[kGroup];
    unroll<kGroup>([&](auto g) {
      const Index i = minimum(first + g, count - 1);
      row[g] = rows.row(picks[i]);
      weight[g] = broadcast(weights[i] * static_cast<T>(first + g < count));
    });
    for (Index j = 0; j < width; j += kLanes<T>) {
      Vec<T> sum = load(start + j);
      unroll<kGroup>([&](auto g) { sum -= weight[g] * load(row[g] + j); });
      store(result + j, sum);
    }
  }
}

template <class T>
class Problem {
 public:
  void set(const Tile<T>& tile, Index row) {
    tile_ = &tile;
    signal_ = &tile.signals[row];
    row_ = row;
    spare_.reserve(maximum(width(), max_support()) + kLanes<T>);
  }

  const Tile<T>& tile() const { return *tile_; }
  const Atoms<T>& atoms() const { return tile_->atoms; }
  const Signal<T>& signal() const { return *signal_; }
  /// Features, padded to whole vectors.
  Index width() const { return atoms().unit.stride; }
  Index max_support() const { return atoms().padded_count; }
  bool has_gram() const { return atoms().gram.data != nullptr; }

  /// What rounding alone can do to a correlation, for coefficients whose magnitudes sum to `mass`.
  T tolerance(T mass) const { return kRoundingAllowance * tile_->epsilon * (signal_->norm + mass); }

  void copy_atom(Index atom, T* target) const {
    const T* source = atoms().unit.row(atom);
    if (signal_->mask == nullptr) {
      std::memcpy(target, source, width() * sizeof(T));
      return;
    }
    for (Index j = 0; j < width(); j += kLanes<T>) {
      store(target + j, load(source + j) * load(signal_->mask + j) * signal_->stretch[atom]);
    }
  }

  void residual(const std::int32_t* support, const T* code, Index count, T* target) {
    const T* mask = signal_->mask;
    if (mask != nullptr) {
      for (Index i = 0; i < count; ++i) spare_[i] = code[i] * signal_->stretch[support[i]];
      code = spare_.data();
    }
    subtract_rows(signal_->values, atoms().unit, support, code, count, width(), target);
    if (mask != nullptr) multiply_lanes(target, mask, width());
  }

  /// Turns the products of a masked vector with the whole unit atoms into its correlations.
  void finish_correlations(T* products) const {
    if (signal_->mask != nullptr) multiply_lanes(products, signal_->stretch, atoms().padded_count);
  }

  /// The inner products of `atom` with each of `others`.
  void inner_products(Index atom, const std::int32_t* others, Index count, T* target) {
    if (has_gram()) {
      const T* row = atoms().gram.row(atom);
#pragma GCC unroll 8
      for (Index i = 0; i < count; ++i) target[i] = row[others[i]];
    } else {
      compute_inner_products(atom, others, count, target);
    }
  }

  /// Stores the code, sorted and in the units of the input. `support` has room for whole vectors.
  void record(std::int32_t* support, const T* code, Index count, Solutions& solutions) const {
    if (solutions.used + count > solutions.capacity) {
      solutions.capacity = 2 * (solutions.used + count);
      solutions.atoms.grow(solutions.capacity);
      solutions.values.grow(solutions.capacity);
    }
    solutions.first[row_] = solutions.used;
    solutions.count[row_] = count;
    std::int32_t* sorted_atoms = solutions.atoms.data() + solutions.used;
    double* sorted_values = solutions.values.data() + solutions.used;
    solutions.used += count;
    // Counting the smaller atoms is quadratic but has no branch to mispredict, and is cheap beside the solve.
    for (Index first = 0; first < count; first += kLanes<std::int32_t>) {
      const Vec<std::int32_t> group = load(support + first);
      Vec<std::int32_t> ranks = {};
      for (Index i = 0; i < count; ++i) ranks -= group > support[i];
      for (Index i = first; i < minimum(count, first + kLanes<std::int32_t>); ++i) {
        sorted_atoms[ranks[i - first]] = support[i];
        sorted_values[ranks[i - first]] = code[i] * signal_->scale * inverse_length(support[i]);
      }
    }
  }

  void give_up(Solutions& solutions) const { solutions.count[row_] = Solutions::kUnsolved; }

  /// One over the length of the observed part of the atom as given.
  double inverse_length(Index atom) const {
    return atoms().inverse_lengths[atom] * (signal_->mask == nullptr ? 1 : signal_->stretch[atom]);
  }

 private:
  static void multiply_lanes(T* values, const T* factors, Index size) {
    for (Index j = 0; j < size; j += kLanes<T>) store(values + j, load(values + j) * load(factors + j));
  }

  [[gnu::noinline]] void compute_inner_products(Index atom, const std::int32_t* others, Index count,
                                                T* target) {
    constexpr int kGroup = 8;
    T* own = spare_.data();
    copy_atom(atom, own);
    for (Index first = 0; first < count; first += kGroup) {
      const T* row[kGroup];
      Vec<T> sums[2][4];
      unroll<kGroup>([&](auto g) {
        row[g] = atoms().unit.row(others[minimum(first + g, count - 1)]);
        sums[g / 4][g % 4] = Vec<T>{};
      });
      for (Index j = 0; j < width(); j += kLanes<T>) {
        const Vec<T> values = pinned(load(own + j));
        unroll<kGroup>([&](auto g) { sums[g / 4][g % 4] += values * load(row[g] + j); });
      }
      T found[kGroup];
      unroll<2>([&](auto half) { store_lane_sums(sums[half], found + 4 * half); });
      if (first + kGroup <= count) {
        std::memcpy(target + first, found, sizeof(found));
      } else {
        std::memcpy(target + first, found, (count - first) * sizeof(T));
      }
    }
    if (signal_->mask == nullptr) return;
    for (Index i = 0; i < count; ++i) target[i] *= signal_->stretch[others[i]];
  }

  const Tile<T>* tile_ = nullptr;
  const Signal<T>* signal_ = nullptr;
  Index row_ = 0;
  Buffer<T> spare_;
};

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
    // An odd number of cache lines per row spreads a column over all cache sets.
    stride_ = atoms_->padded_count + padded<T>(1);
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
