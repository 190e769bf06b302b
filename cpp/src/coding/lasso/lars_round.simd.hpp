// One round of LARS: the lasso's path from one penalty to another, with only a shortlist of atoms free to
// enter.
//
// The state is two points: where the path is now, and where it would end if no atom entered or left. Each
// holds the shortlist's correlations followed by the active coefficients, as the factor's rows do.
#pragma once

#include "coding/lasso/problem.simd.hpp"
#include "linalg/inverse_cholesky.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

constexpr std::int32_t kNoAtom = -1;

/// More steps than this for each atom in play mean that ties have made LARS cycle.
constexpr Index kStepsPerAtom = 16;

template <class T>
class LarsRound {
 public:
  /// How far past its bound, or past zero, a value may end without causing an event.
  struct Slack {
    T correlation;
    T coefficient;
  };

  /// Empties the support, for the problem() that has been set. `slots`, the length of the shortlist, is a
  /// multiple of two cache lines.
  void clear(Index slots) {
    // Only what the last solve left nonzero needs clearing.
    const Index dirty = padded<T>(slots_ + size() + 1);
    const Index room = slots + problem_.max_support() + kAtomPadding;
    for (Buffer<T>* vector : {&now_, &end_, &signs_, &imbalances_, &products_, &components_})
      vector->grow(room);
    for (Buffer<T>* vector : {&now_, &end_, &signs_}) std::memset(vector->data(), 0, dirty * sizeof(T));
    for (Buffer<T>* vector : {&weights_, &limits_, &pivots_}) vector->reserve(slots);
    support_.grow(room);
    shortlist_.reserve(slots);
    slots_ = slots;
    whole_ = false;
    factor_.reset(slots);
  }

  /// After clear() with a slot for every atom: gives each the slot of its own number, for all rounds.
  void list_all_atoms() {
    whole_ = true;
    for (std::int32_t atom = 0; atom < slots_; ++atom) shortlist_[atom] = atom;
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      store(&weights_[s], weights_of(load(problem_.signal().relative_lengths + s)));
      store(&pivots_[s], broadcast(T{1}));
    }
  }

  LassoProblem<T>& problem() { return problem_; }
  Index size() const { return factor_.size(); }
  std::int32_t* support() { return support_.data(); }
  T* code() { return now_.data() + slots_; }
  const T* signs() const { return signs_.data(); }
  T lambda() const { return lambda_; }
  Index slots() const { return slots_; }
  bool is_whole() const { return whole_; }

  /// For the caller to fill before open(): inactive atoms, or kNoAtom.
  std::int32_t* shortlist() { return shortlist_.data(); }
  /// Likewise: each active atom's imbalance at the round's target.
  T* imbalances() { return imbalances_.data(); }

  /// Starts a round at the current code, whose residual has these `correlations`. inner_products(atom,
  /// target) gives those of an active atom with the shortlist.
  template <class InnerProducts>
  void open(const T* correlations, T lambda, T target, Slack slack, const InnerProducts& inner_products) {
    for (Index s = 0; s < slots_; ++s) {
      const bool open = shortlist_[s] != kNoAtom;
      shortlist_[s] = maximum(shortlist_[s], 0);
      now_[s] = correlations[shortlist_[s]];
      weights_[s] = problem_.signal().relative_lengths[shortlist_[s]];
      limits_[s] = open ? 0 : kInfinity<T>;
    }
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      const Vec<T> weights = weights_of(load(&weights_[s]));
      store(&weights_[s], weights);
      store(&limits_[s], load(&limits_[s]) + target * weights);
    }
    // Backwards, since the last rows that the correlations were made of are still in the nearest cache.
    for (Index i = size() - 1; i >= 0; --i) inner_products(support_[i], factor_.row(i));
    factor_.transform(imbalances_.data());
    // The carried columns hold minus the shortlist's projections, so a row moves correlations and
    // coefficients alike.
    const Index stride = factor_.stride();
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      Vec<T> pivots = broadcast(T{1});
      for (T *column = factor_.row(0) + s, *end = factor_.spare() + s; column != end; column += stride) {
        const Vec<T> projections = load(column);
        store(column, -projections);
        pivots -= projections * projections;
      }
      store(&pivots_[s], pivots);
    }
    set_course(imbalances_.data(), lambda, target, slack);
  }

  /// Before reopen(): puts an inactive atom in a slot.
  void relist(Index slot, std::int32_t atom) {
    for (Index s = 0; s < slots_; ++s) limits_[s] = shortlist_[s] == atom ? kInfinity<T> : limits_[s];
    shortlist_[slot] = atom;
    weights_[slot] = problem_.weight(atom);
    limits_[slot] = 0;
    pivots_[slot] = project(atom, slot);
  }

  /// Like open(), but with the atoms that the last round has left waiting, whose projections stay valid.
  void reopen(const T* correlations, T lambda, T target, Slack slack) {
    for (Index s = 0; s < slots_; ++s) now_[s] = correlations[shortlist_[s]];
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      const Vec<T> limits = load(&limits_[s]);
      store(&limits_[s], limits != kInfinity<T> ? target * load(&weights_[s]) : limits);
    }
    set_course(components(imbalances_.data()), lambda, target, slack);
  }

  /// Likewise after list_all_atoms(), whose projections stay valid. Atoms may enter if their relative lengths
  /// are above `shortest`.
  void open_whole(const T* correlations, T lambda, T target, Slack slack, T shortest) {
    const T* lengths = problem_.signal().relative_lengths;
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      store(&now_[s], load(correlations + s));
      store(&limits_[s],
            load(lengths + s) > shortest ? target * load(&weights_[s]) : broadcast(kInfinity<T>));
    }
    for (Index i = 0; i < size(); ++i) limits_[support_[i]] = kInfinity<T>;
    set_course(components(imbalances_.data()), lambda, target, slack);
  }

  /// After opening a round for atoms without a penalty, which would all tie at its start: gives them a bound
  /// that falls to zero along the way.
  void stagger_entries() {
    const Sides<T> sides(problem_.positive());
    Vec<T> top = {};
    for (Index s = 0; s < slots_; s += kLanes<T>)
      top = load(&limits_[s]) == 0 ? maximum(top, sides.size(load(&now_[s]))) : top;
    headroom_ = lane_max(top);
  }

  /// Goes to the next event, and lets that atom enter or leave. Returns false on reaching the target instead,
  /// or if stops_before(is_entry) the event.
  template <class StopsBefore>
  bool step(const StopsBefore& stops_before) {
    const Best<T> event = next_event();
    if (!(event.value >= -1)) {
      std::memcpy(code(), &end_[slots_], size() * sizeof(T));
      lambda_ = target_;
      return false;
    }
    move_by(-event.value);
    if (stops_before(event.index < slots_)) {
      // Rounding may have taken a coefficient past zero.
      for (Index i = 0; i < size(); ++i) code()[i] = signs_[i] * code()[i] < 0 ? 0 : code()[i];
      return false;
    }
    if (event.index < slots_) {
      enter(event.index);
    } else {
      leave(event.index - slots_);
    }
    return true;
  }

  /// After step() has stopped before an event: goes back by `rise` in the penalty, if no coefficient changes
  /// sign.
  void back_up(T rise) {
    const T fraction = rise / (target_ - lambda_);
    bool keeps_signs = fraction < 0 && fraction > -kInfinity<T>;
    for (Index i = 0; i < size(); ++i)
      keeps_signs &= signs_[i] == 0 || signs_[i] * (code()[i] + fraction * (end_[slots_ + i] - code()[i])) >
                                           kEpsilon<T> * absolute(code()[i]);
    if (keeps_signs) move_by(fraction);
  }

  /// Ends the round and goes back to an earlier code, given for all atoms, with signs of zero outside its
  /// support. Returns false if that support has become dependent through rounding.
  bool return_to(const T* dense_code, const T* dense_signs) {
    for (Index i = size() - 1; i >= 0; --i) {
      if (dense_signs[support_[i]] == 0) drop(i);
    }
    const Index n_atoms = problem_.atoms().count;
    Buffer<bool> kept(n_atoms);
    for (Index i = 0; i < size(); ++i) kept[support_[i]] = true;
    for (std::int32_t atom = 0; atom < n_atoms; ++atom) {
      if (dense_signs[atom] != 0 && !kept[atom] && !readmit(atom)) return false;
    }
    for (Index i = 0; i < size(); ++i) {
      code()[i] = dense_code[support_[i]];
      signs_[i] = dense_signs[support_[i]];
    }
    return true;
  }

  /// Entry i of L⁻¹ · vector, for a vector over the active atoms.
  T component(Index i, const T* vector) { return dot(factor_.row(i) + slots_, vector, i + 1); }

  /// The trace of the active atoms' inverse Gram matrix: what noise in their correlations is multiplied by.
  T amplification() {
    T sum = 0;
    for (Index i = 0; i < size(); ++i) sum += component(i, factor_.row(i) + slots_);
    return sum;
  }

  /// Between rounds: the atom's squared distance from the active ones.
  T squared_distance(std::int32_t atom) { return project(atom, 0) + problem_.ridge(atom); }

  /// The squared length of the coefficients with which the active atoms come closest to the slot's, or after
  /// squared_distance() to that atom. Leaves minus its projection in the factor's spare row.
  T squared_expansion(Index slot = 0) {
    const T* expansion = factor_.combine(factor_.row(0) + slot, factor_.stride()) + slots_;
    Vec<T> squares = {};
    for (Index i = 0; i < size(); i += kLanes<T>) squares += load(expansion + i) * load(expansion + i);
    return lane_sum(squares);
  }

 private:
  // An atom is dependent on the active ones unless its squared pivot is this many times its rounding error.
  static constexpr T kPivotMargin = 16;

  static Vec<T> weights_of(Vec<T> lengths) {
    return 1 / maximum(lengths, broadcast(std::numeric_limits<T>::min()));
  }

  // values[i] = value, for an array that is about to be read in vectors, which would wait on a narrower
  // store.
  static void set_lane(T* values, Index i, T value) {
    T* const vector = values + (i & -kLanes<T>);
    const auto is_own = lane_numbers<LaneInt<T>>() == static_cast<LaneInt<T>>(i & (kLanes<T> - 1));
    store(vector, is_own ? broadcast(value) : load(vector));
  }

  // Finds the end point from the imbalances' `components`.
  void set_course(const T* components, T lambda, T target, Slack slack) {
    slack_ = slack;
    lambda_ = lambda;
    target_ = target;
    headroom_ = 0;
    const T* move = factor_.combine(components, 1);
    for (Index i = 0; i < slots_ + size(); i += kLanes<T>) store(&end_[i], load(&now_[i]) + load(move + i));
  }

  // The first correlation to reach its bound or coefficient to reach zero. The value is minus the fraction of
  // the remaining way at which it does; only what is wrong at the end point can get there.
  Best<T> next_event() const {
    const Sides<T> sides(problem_.positive());
    const Vec<T> never = broadcast(-kInfinity<T>);
    BestLanes<T> first;
    const auto offer = [&](Vec<T> room, Vec<T> overshoot, T threshold, Index at) {
      room = maximum(room, Vec<T>{});
      first.offer(overshoot > threshold ? room / (-room - overshoot) : never, at);
    };
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      const Vec<T> end = load(&end_[s]);
      offer(lambda_ * load(&weights_[s]) + headroom_ - sides.flip(load(&now_[s]), end),
            sides.size(end) - load(&limits_[s]), slack_.correlation, s);
    }
    for (Index i = 0; i < size(); i += kLanes<T>) {
      const Vec<T> signs = load(&signs_[i]);
      offer(signs * load(&now_[slots_ + i]), -signs * load(&end_[slots_ + i]), slack_.coefficient,
            slots_ + i);
    }
    // Any of equal events will do, which is quicker to find than the first.
    const Vec<T> top = fold(first.values, [](Vec<T> a, Vec<T> b) { return maximum(a, b); });
    const int lane = __builtin_ctz(lane_bits(first.values == top));
    return {top[0], first.starts[lane] + lane};
  }

  void move_by(T fraction) {
    lambda_ += fraction * (target_ - lambda_);
    headroom_ -= fraction * headroom_;
    T* now = now_.data();
    const T* end = end_.data();
    const Index count = slots_ + size();
    for (Index i = 0; i < count; i += kLanes<T>) {
      store(now + i, load(now + i) + fraction * (load(end + i) - load(now + i)));
    }
  }

  void enter(Index slot) {
    const std::int32_t atom = shortlist_[slot];
    const T sign = end_[slot] > 0 ? 1 : -1;
    const T limit = limits_[slot];
    // First, so that the wait for them overlaps the projection.
    const T* products = products_with_shortlist(slot);
    if (!is_independent(slot)) {
      const T taken = make_way(sign);
      if (taken < 0 || !is_independent(slot)) {
        limits_[slot] = kInfinity<T>;  // If it really must enter, the next check says so.
        return;
      }
      code()[size()] = sign * taken;
      products = products_with_shortlist(slot);
    }
    const T inverse_pivot = 1 / square_root(pivots_[slot] + problem_.ridge(atom));
    T* row = factor_.spare();
    T* pivots = pivots_.data();
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      const Vec<T> remainder = load(row + s) - load(products + s);
      store(row + s, remainder);
      store(pivots + s, load(pivots + s) - (remainder * inverse_pivot) * (remainder * inverse_pivot));
    }
    set_lane(limits_.data(), slot, kInfinity<T>);
    support_[size()] = atom;
    // A coefficient without a penalty may pass through zero.
    set_lane(signs_.data(), size(), weights_[slot] == 0 && !problem_.positive() ? 0 : sign);
    factor_.append(inverse_pivot, (end_[slot] - sign * limit) * inverse_pivot, end_.data());
  }

  const T* products_with_shortlist(Index slot) {
    if (whole_ && problem_.has_gram()) return problem_.atoms().gram.row(slot);
    problem_.inner_products(shortlist_[slot], shortlist_.data(), slots_, products_.data());
    return products_.data();
  }

  // Leaves minus the atom's projection in the spare row.
  bool is_independent(Index slot) {
    const T growth = 1 + squared_expansion(slot);
    const T squared_pivot = pivots_[slot] + problem_.ridge(shortlist_[slot]);
    return squared_pivot > kPivotMargin * kEpsilon<T> * growth &&
           (size() < problem_.atoms().n_features || problem_.has_ridge());
  }

  // An atom that is a combination of active ones can only replace one: it takes over their weight, at no
  // change of the residual, until the first has none left. Returns its coefficient then, or −1 if that never
  // happens.
  [[gnu::noinline]] T make_way(T sign) {
    const T* change = factor_.spare() + slots_;
    const Stop<T> first = first_zero(
        size(), kInfinity<T>, square_root(kEpsilon<T>), [&](Index i) { return code()[i] * signs_[i]; },
        [&](Index i) { return -sign * change[i] * signs_[i]; });
    if (first.leaving < 0) return -1;
    add_scaled(code(), sign * first.length, change, size());
    leave(first.leaving);
    return first.length;
  }

  void leave(Index position) {
    const std::int32_t atom = support_[position];
    const T sign = signs_[position];
    const T end = end_[slots_ + position];
    const T squared_pivot = drop(position);
    const T pull = end * squared_pivot;
    const T* lost = factor_.spare();
    for (Index i = 0; i < slots_ + size(); i += kLanes<T>)
      store(&end_[i], load(&end_[i]) - pull * load(lost + i));
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      store(&pivots_[s], load(&pivots_[s]) + squared_pivot * load(lost + s) * load(lost + s));
    }

    // It may have to return within this round, so it takes a free slot if there is one.
    Index slot = whole_ ? atom : 0;
    while (slot < slots_ && limits_[slot] != kInfinity<T>) ++slot;
    if (slot == slots_) return;
    shortlist_[slot] = atom;
    weights_[slot] = problem_.weight(atom);
    limits_[slot] = target_ * weights_[slot];
    now_[slot] = sign * (lambda_ * weights_[slot] + headroom_);
    end_[slot] = sign * limits_[slot] + pull;
    pivots_[slot] = squared_pivot - problem_.ridge(atom);
    if (!whole_) project(atom, slot);
  }

  // Takes the atom out of the support, and returns its squared distance from the others.
  T drop(Index position) {
    const Index count = size();
    erase_entry(support_.data(), position, count);
    for (T* values : {signs_.data(), code(), &end_[slots_]}) erase_entry(values, position, count);
    return 1 / factor_.remove(position);
  }

  // L⁻¹ · vector, for a vector over the active atoms.
  const T* components(const T* vector) {
    constexpr int kGroup = 4;
    const Index count = size();
    T* const result = components_.data();
    for (Index first = 0; first < count; first += kGroup) {
      const T* rows[kGroup];
      unroll<kGroup>([&](auto g) { rows[g] = factor_.row(minimum(first + g, count - 1)) + slots_; });
      Vec<T> sums[kGroup] = {};
      for (Index j = 0; j < first + kGroup; j += kLanes<T>) {
        const auto inside = lane_numbers<LaneInt<T>>() < static_cast<LaneInt<T>>(count - j);
        const Vec<T> values = inside ? load(vector + j) : Vec<T>{};
        unroll<kGroup>([&](auto g) { sums[g] += values * load(rows[g] + j); });
      }
      store_lane_sums(sums, result + first);
    }
    return result;
  }

  // Fills the slot's column of the factor with minus the atom's projections. Returns its squared distance
  // from the active atoms, without any ridge of its own.
  T project(std::int32_t atom, Index slot) {
    problem_.inner_products(atom, support_.data(), size(), products_.data());
    const T* projections = components(products_.data());
    const Index stride = factor_.stride();
    T* column = factor_.row(0) + slot;
    T distance = 1;
    for (Index i = 0, count = size(); i < count; ++i) {
      column[i * stride] = -projections[i];
      distance -= projections[i] * projections[i];
    }
    return distance;
  }

  // Adds the atom to the support between rounds, unless it depends on the others.
  bool readmit(std::int32_t atom) {
    const T squared_pivot = squared_distance(atom);
    if (!(squared_pivot > kPivotMargin * kEpsilon<T>)) return false;
    factor_.combine(factor_.row(0), factor_.stride());
    support_[size()] = atom;
    factor_.append(1 / square_root(squared_pivot), 0, end_.data());
    return true;
  }

  LassoProblem<T> problem_;
  InverseCholesky<T> factor_;
  Buffer<T> now_;
  Buffer<T> end_;
  Buffer<T> products_;

  // Per active atom.
  Buffer<std::int32_t> support_;
  Buffer<T> signs_;
  Buffer<T> imbalances_;
  Buffer<T> components_;

  // Per slot of the shortlist.
  Index slots_ = 0;
  bool whole_ = false;  // Every atom has the slot of its own number.
  Buffer<std::int32_t> shortlist_;
  Buffer<T> weights_;
  Buffer<T> limits_;  // The bound at the round's target; infinite for a free slot.
  Buffer<T> pivots_;  // The squared distance from the span of the active atoms.

  T lambda_ = 0;
  T target_ = 0;
  T headroom_ = 0;  // Added to every bound.
  Slack slack_{};
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
