// An upper bound on every atom's score, kept up cheaply from the 16-bit Gram matrix.
//
// Each step subtracts (the change of the code) · G from approximate correlations. What rounding takes from a
// weight is added to the next step's, so those errors do not pile up. The Gram entries' errors do, while the
// correlations shrink, so the correlations are renewed exactly when too many atoms get through. An atom whose
// bound is below another's exact score is not the best: docs/internals/screening.md derives the bounds.
#pragma once

#include "coding/omp/int16_rows.simd.hpp"
#include "coding/omp/support.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

template <class T, class Integer>
struct IntegersOf {
  using Type [[gnu::vector_size(sizeof(Integer) * kLanes<T>)]] = Integer;
};

/// As many integers as a Vec<T> has lanes.
template <class T, class Integer>
using Integers = typename IntegersOf<T, Integer>::Type;

/// A score is a correlation's size or, `ByResidual`, its square over the atom's squared distance from the
/// support.
/// Atoms are ranked by their bound or, for correlations, whose error is the same for all, by the size alone.
template <class T, bool ByResidual>
class Screen {
 public:
  void start(const Atoms<T>& atoms, const OmpParameters& parameters, const T* initial) {
    atoms_ = &atoms;
    positive_ = parameters.positive;
    initial_ = initial;
    n_atoms_ = atoms.padded_count;
    rows_.start(atoms.int16_gram, parameters.max_atoms);
    exact_.reserve(n_atoms_);
    for (Buffer<float>* vector : {&correlations_, &distances_, &bounds_, &panel_tops_})
      vector->reserve(n_atoms_);
    for (Buffer<std::int32_t>* vector : {&passed_, &hit_panels_}) vector->reserve(n_atoms_);
    const Index room = parameters.max_atoms + kLanes<T>;
    for (Buffer<T>* vector : {&applied_, &at_renewal_}) vector->assign_zeros(room);
    weights_.reserve(room);
    distance_margin_ = static_cast<float>(16 + parameters.max_atoms) * kEpsilon<float>;
    for (Index j = 0; ByResidual && j < n_atoms_; j += kWidth)
      store(&distances_[j], broadcast(1 - distance_margin_));
    size_ = 0;
    dirty_ = 0;
    stale_ = true;
  }

  /// The code has changed other than by one added atom.
  void invalidate() { stale_ = true; }

  /// Atoms have left the support. The bounds on distances do not allow for that.
  void forget() {
    rows_.forget();
    stale_ = true;
  }

  /// Brings the bounds up to date with the code, which is zero past `size`. If an atom was added, the
  /// residual moved by `component`.
  void update(const std::int32_t* support, const T* code, Index size, T component) {
    const bool added = std::exchange(size_, size) < size;
    // Renew once the exact checks that fresh correlations would have saved have cost as much as making them.
    const bool renewing = stale_ || wasted_ * kLanes<T> * (ByResidual ? 4 : 2) > n_atoms_;
    const bool passing = added && (ByResidual || !renewing);
    if (passing) weigh(code, absolute(component));
    if (renewing) renew(support, code);
    if (ByResidual && added) distances_[support[size - 1]] = kInfinity<float>;
    top_ = passing ? bound_all<true>(support) : bound_all<false>(support);
  }

  /// After update(): takes the signal's excluded atoms out of the ranking.
  void drop_excluded(const Signal<T>& signal) {
    if (signal.n_excluded == 0) return;
    const Sides<float> sides(positive_);
    const float* const ranks = ByResidual ? bounds_.data() : correlations_.data();
    for (Index i = 0; i < signal.n_excluded; ++i) {
      const Index atom = signal.excluded[i];
      correlations_[atom] = bounds_[atom] = 0;
      Floats top = {};
      unroll<kPanelVectors>(
          [&](auto v) { top = maximum(top, sides.size(load(ranks + atom / kPanel * kPanel + v * kWidth))); });
      store(&panel_tops_[atom / kPanel * kWidth], top);
    }
    top_ = lane_max(largest_lanes(panel_tops_.data(), n_atoms_ / kPanelVectors));
  }

  /// The floor that lets through the atom with the highest bound or, for correlations, all that could be the
  /// best.
  float first_floor() const { return ByResidual ? top_ : top_ - 2 * error_; }
  float bound(Index atom) const {
    if constexpr (ByResidual) return bounds_[atom];
    return (positive_ ? correlations_[atom] : absolute(correlations_[atom])) + error_;
  }

  /// Lists the atoms whose rank is at least `floor` in passed(), in ascending order, and returns their
  /// number.
  Index collect(float floor) {
    std::int32_t* const panels = hit_panels_.data();
    std::int32_t* const passed = passed_.data();
    const Sides<float> sides(positive_);
    const float* const ranks = ByResidual ? bounds_.data() : correlations_.data();
    Index n_hits = 0;
    for (Index panel = 0, last = n_atoms_ / kPanel; panel < last; ++panel) {
      panels[n_hits] = static_cast<std::int32_t>(panel);
      n_hits += lane_bits(load(&panel_tops_[panel * kWidth]) >= floor) != 0;
    }
    Index count = 0;
    for (Index hit = 0; hit < n_hits; ++hit) {
      const Index first = panels[hit] * kPanel;
      std::uint64_t bits = 0;
      unroll<kPanelVectors>([&](auto v) {
        bits |= std::uint64_t{lane_bits(sides.size(load(ranks + first + v * kWidth)) >= floor)}
                << (v * kWidth);
      });
      for (; bits != 0; bits &= bits - 1) {
        passed[count] = static_cast<std::int32_t>(first + __builtin_ctzll(bits));
        count += passed[count] < atoms_->count;
      }
    }
    return count;
  }

  const std::int32_t* passed() const { return passed_.data(); }

  /// The atom is about to be added.
  void expect(Index atom) const { rows_.expect(atom, size_ + 1); }

  /// Counts an exact check beyond the one that each step needs.
  void note_waste() { ++wasted_; }

  void set_squared_distance(Index atom, T exact) {
    distances_[atom] = static_cast<float>(exact) - distance_margin_;
  }

  /// Exact after invalidate() and update().
  const float* correlations() const { return correlations_.data(); }

 private:
  using Floats = Vec<float>;

  static constexpr int kPanelVectors = Int16Rows::kPanelVectors;
  static constexpr Index kWidth = Int16Rows::kWidth;
  static constexpr Index kPanel = Int16Rows::kPanel;
  static constexpr T kHalf = 0.51;  // Of a step, with room for the rounding of the bound itself.

  void renew(const std::int32_t* support, const T* code) {
    if (size_ > 0) subtract_rows(initial_, atoms_->gram, support, code, size_, n_atoms_, exact_.data());
    const T* __restrict exact = size_ > 0 ? exact_.data() : initial_;
    float* __restrict correlations = correlations_.data();
    for (Index j = 0, last = n_atoms_; j < last; ++j) correlations[j] = static_cast<float>(exact[j]);
    for (Index i = 0; i < size_; i += kLanes<T>) {
      store(&applied_[i], load(code + i));
      store(&at_renewal_[i], load(code + i));
    }
    for (Index i = round_up(size_, kLanes<T>); i < dirty_; ++i) applied_[i] = at_renewal_[i] = 0;
    dirty_ = size_;
    stale_ = false;
    wasted_ = 0;
    step_ = 0;
    correlation_unit_ = 0;
    error_ = 0;
    float_error_ = 0;
  }

  // Rounds the part of the code that the correlations do not reflect yet into weights, and bounds the errors.
  void weigh(const T* code, T moved) {
    const Index size = dirty_ = size_;
    T* const applied = applied_.data();
    Vec<T> largest = {};
    Vec<T> largest_coefficient = {};
    for (Index i = 0; i < size; i += kLanes<T>) {
      largest = maximum(largest, magnitude(load(code + i) - load(applied + i)));
      if (ByResidual) largest_coefficient = maximum(largest_coefficient, magnitude(load(code + i)));
    }
    // No correlation changes by more than the residual does, and sums of up to twice the range fit 32 bits.
    const T range =
        maximum(maximum(lane_max(largest), T{0.75} * (moved + static_cast<T>(size) * step_)), T{1e-25});
    const T last_step = std::exchange(step_, range * (T{1} / (kInt16Unit - 1)));
    const T step = step_;
    const T factor = 1 / step;
    Vec<T> since_renewal = {};
    Vec<T> total = {};
    for (Index i = 0; i < size; i += kLanes<T>) {
      const Vec<T> change = load(code + i) - load(applied + i);
      // Shifted to be positive, so that truncation rounds to nearest.
      const auto nearest =
          __builtin_convertvector(change * factor + T{32768.5}, Integers<T, std::int32_t>) - 32768;
      const auto narrow = __builtin_convertvector(nearest, Integers<T, std::int16_t>);
      std::memcpy(&weights_[i], &narrow, sizeof(narrow));
      const Vec<T> now = load(applied + i) + step * __builtin_convertvector(nearest, Vec<T>);
      store(applied + i, now);
      since_renewal += magnitude(now - load(&at_renewal_[i]));
      if (ByResidual) total += magnitude(change);
    }
    // Gram entries and weights are off by half a step each. The weights' errors meet `size` entries of one
    // column.
    const T column_sum = minimum<T>(size, square_root<T>(size) * atoms_->gram_row_length);
    float_error_ += kEpsilon<float> * (largest_correlation_ + 2 * static_cast<float>(range));
    error_ = float_error_ +
             static_cast<float>(kHalf * (lane_sum(since_renewal) * (T{1} / kInt16Unit) + step * column_sum));
    correlation_unit_ = static_cast<float>(step * (T{1} / kInt16Unit));
    if constexpr (ByResidual) {
      // The same sums, divided by the residual's move, are the projections on the new direction.
      const T weight_error = kHalf * (step + last_step) + kEpsilon<T> * lane_max(largest_coefficient);
      projection_unit_ = static_cast<float>(step / moved * (T{1} / kInt16Unit));
      projection_error_ =
          static_cast<float>((kHalf / kInt16Unit * lane_sum(total) + weight_error * column_sum) / moved);
    }
  }

  template <bool Passing>
  [[gnu::flatten, gnu::noinline]] float bound_all(const std::int32_t* support) {
    // Local copies, which the compiler need not reload after each store.
    const Sides<float> sides(positive_);
    const float correlation_unit = correlation_unit_;
    const float projection_unit = projection_unit_;
    const float projection_error = projection_error_;
    const float error = error_;
    float* const correlations = correlations_.data();
    float* const distances = distances_.data();
    float* const bounds = bounds_.data();
    float* const panel_tops = panel_tops_.data();
    Floats top = {};
    Floats largest = {};
    const auto bound_panel = [&](Index first, const Int16Rows::Pairs* sums) {
      Floats best[2] = {};
      unroll<kPanelVectors>([&](auto v) {
        const Index j = first + v * kWidth;
        const Floats sum = Passing ? __builtin_convertvector(sums[v], Floats) : Floats{};
        Floats bound = load(correlations + j);
        if (Passing) store(correlations + j, bound -= correlation_unit * sum);
        if (!Passing) largest = maximum(largest, magnitude(bound));
        bound = sides.size(bound);
        if constexpr (ByResidual) {
          bound += error;
          const Floats projection = magnitude(sum) * projection_unit + projection_error;
          Floats distance = load(distances + j);
          if (Passing) store(distances + j, distance -= projection * projection);
          // Past float32's range a bound becomes infinite, which is still a bound.
          bound = bound * (bound / maximum(distance, broadcast(1e-35F)));
          store(bounds + j, bound);
        }
        best[v % 2] = maximum(best[v % 2], bound);
      });
      store(panel_tops + first / kPanelVectors, maximum(best[0], best[1]));
      top = maximum(top, maximum(best[0], best[1]));
    };
    if constexpr (Passing) {
      rows_.sum(support, weights_.data(), size_, bound_panel);
    } else {
      for (Index first = 0; first < n_atoms_; first += kPanel) bound_panel(first, nullptr);
      largest_correlation_ = lane_max(largest);
    }
    return lane_max(top);
  }

  const Atoms<T>* atoms_ = nullptr;
  bool positive_ = false;
  const T* initial_ = nullptr;
  Index n_atoms_ = 0;
  Int16Rows rows_;

  // Per chosen atom.
  Index size_ = 0;
  Index dirty_ = 0;
  Buffer<T> applied_;  // The code that the correlations reflect.
  Buffer<T> at_renewal_;
  Buffer<std::int16_t> weights_;

  // Per atom.
  Buffer<T> exact_;
  Buffer<float> correlations_;
  Buffer<float> distances_;  // Squared, and never too high.
  Buffer<float> bounds_;
  Buffer<float> panel_tops_;
  Buffer<std::int32_t> hit_panels_;
  Buffer<std::int32_t> passed_;

  bool stale_ = true;
  Index wasted_ = 0;
  T step_ = 0;  // Of the weights.
  float correlation_unit_ = 0;
  float projection_unit_ = 0;
  float projection_error_ = 0;
  float distance_margin_ = 0;      // For float32's rounding, in a distance and in the bound made from it.
  float largest_correlation_ = 0;  // When last exact.
  float float_error_ = 0;
  float error_ = 0;  // In a correlation.
  float top_ = 0;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
