// One signal and its dictionary, as every solver sees them. No solver knows about missing values but through
// this.
#pragma once

#include "coding/ratio_test.hpp"
#include "coding/tile.hpp"
#include "simd/scans.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

/// Whether a solver must show that rounding cost it nothing, or else leave the signal to the repair. Meeting
/// the tolerance is not enough: on a pedestal, or among atoms with a common part, all that tells one code
/// from another can lie within it.
template <class T>
constexpr bool kProvisional = std::is_same_v<T, float>;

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
  /// False for zero atoms, the padding among them, and for those that this signal excludes.
  bool may_use(Index atom) const { return signal_->relative_lengths[atom] > 0; }
  bool has_gram() const { return atoms().gram.data != nullptr; }

  T tolerance(T mass) const { return signal_->tolerance(tile_->epsilon, mass); }

  /// What rounding does as a rule: independent errors add as squares.
  T noise(const T* code, Index count) const {
    return tile_->epsilon * (signal_->norm + square_root(dot(code, code, count)));
  }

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
    subtract(signal_->values, atoms().unit, support, code, count, width(), target);
    if (mask != nullptr) multiply_lanes(target, mask, width());
  }

  /// The residual's correlations, from the signal's `initial` ones and the Gram matrix.
  void correlations(const T* initial, const std::int32_t* support, const T* code, Index count, T* target) {
    subtract(initial, atoms().gram, support, code, count, atoms().padded_count, target);
  }

  T squared_error(const std::int32_t* support, const T* code, Index count) {
    T* values = residual_.reserve(width());
    residual(support, code, count, values);
    return dot(values, values, width());
  }

  /// After squared_error(): whether that is all rounding. Each feature is judged by its own size too, or one
  /// in huge units would excuse ignoring all the others.
  bool is_exact(T error, T mass, const std::int32_t* support, Index count) const {
    if (!(error <= signal_->error_floor(kEpsilon<T>, mass))) return false;
    for (Index j = 0; j < width(); j += kLanes<T>) {
      Vec<T> reach = magnitude(load(signal_->values + j));
      for (Index i = 0; i < count; ++i) {
        const T stretch = signal_->mask == nullptr ? 1 : signal_->stretch[support[i]];
        reach += (signal_->norm + mass) * stretch * magnitude(load(atoms().unit.row(support[i]) + j));
      }
      if (lane_bits(magnitude(load(&residual_[j])) > kRoundingAllowance * kEpsilon<T> * reach) != 0)
        return false;
    }
    return true;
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
    record_values(support, count, solutions,
                  [&](Index i) { return code[i] * signal_->scale * inverse_length(support[i]); });
  }

  /// Likewise, with each value_of(position) in those units already.
  template <class ValueOf>
  void record_values(std::int32_t* support, Index count, Solutions& solutions,
                     const ValueOf& value_of) const {
    const Index start = solutions.add(row_, count);
    std::int32_t* sorted_atoms = solutions.atoms.data() + start;
    double* sorted_values = solutions.values.data() + start;
    // Counting the smaller atoms is quadratic but has no branch to mispredict, and is cheap beside the solve.
    for (Index first = 0; first < count; first += kLanes<std::int32_t>) {
      const Vec<std::int32_t> group = load(support + first);
      Vec<std::int32_t> ranks = {};
      for (Index i = 0; i < count; ++i) ranks -= group > support[i];
      for (Index i = first; i < minimum(count, first + kLanes<std::int32_t>); ++i) {
        sorted_atoms[ranks[i - first]] = support[i];
        sorted_values[ranks[i - first]] = value_of(i);
      }
    }
  }

  void give_up(Solutions& solutions) const { solutions.count[row_] = Solutions::kUnsolved; }

  double inverse_length(Index atom) const { return signal_->inverse_length(atoms(), atom); }

 private:
  static void multiply_lanes(T* values, const T* factors, Index size) {
    for (Index j = 0; j < size; j += kLanes<T>) store(values + j, load(values + j) * load(factors + j));
  }

  void subtract(const T* start, MatrixView<const T> rows, const std::int32_t* support, const T* code,
                Index count, Index size, T* target) {
    constexpr Index kMaxPlainRows = 128;
    if (count <= kMaxPlainRows) return subtract_rows(start, rows, support, code, count, size, target);
    // A plain sum of more rows, if they are alike, would be off by more than the tolerance. So they are added
    // in runs, and each run starts from what rounding has lost of the last (Kahan's sum).
    constexpr Index kRun = 32;
    std::memcpy(target, start, size * sizeof(T));
    run_.assign_zeros(size);
    for (Index first = 0; first < count; first += kRun) {
      T* const run = run_.data();
      subtract_rows(run, rows, support + first, code + first, minimum(count - first, kRun), size, run);
      for (Index j = 0; j < size; j += kLanes<T>) {
        const Vec<T> before = load(target + j);
        const Vec<T> after = before + load(run + j);
        store(run + j, load(run + j) - (after - before));
        store(target + j, after);
      }
    }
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
  Buffer<T> residual_;
  Buffer<T> run_;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
