// LARS for the lasso, on a shortlist of atoms.
//
// Plain LARS visits every atom at every step. Here a round picks the few dozen inactive atoms nearest to
// entering, and follows the path with those alone for many steps. Then the caller correlates the residual
// with all atoms afresh. An atom that the shortlist missed now exceeds its bound, and enters early in the
// next round: the inactive atoms' bound restarts at the largest correlation, and all bounds shrink together
// to the round's target. The solve ends only when fresh correlations meet the optimality conditions, so that
// check is part of the method.
//
// Within a round the state is two points: where the path is now, and where it would end if no atom entered or
// left. Each holds the shortlist's correlations followed by the active coefficients, as the factor's rows do.
#pragma once

#include "kernels/vector/inverse_cholesky.hpp"
#include "kernels/vector/lasso_problem.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

enum class Outcome : std::uint8_t { kRunning, kSolved, kStuck };

template <class T>
class Lars {
 public:
  void start(const Tile<T>& tile, Index row, const LassoRule& rule) { start(tile, row, rule, kShortlist); }

  /// Checks the current code against the residual's `correlations`, which it overwrites. Unless the code is
  /// optimal, runs one round.
  Outcome advance(T* correlations, Job& job) {
    const T alpha = problem_.alpha();
    tolerance_ = problem_.tolerance(absolute_sum(code(), size()));
    T* imbalances = work_.data();
    bool balanced = true;
    for (Index i = 0; i < size(); ++i) {
      imbalances[i] = problem_.imbalance(support_[i], correlations[support_[i]], code()[i], signs_[i], alpha);
      balanced &= absolute(imbalances[i]) <= tolerance_;
      correlations[support_[i]] = 0;
    }
    const Scores scores = choose_shortlist(correlations);
    if (balanced && scores.top <= alpha) return Outcome::kSolved;
    if (++rounds_ > kMaxRounds + 2 * size() || idle_rounds_ > kMaxIdleRounds) return Outcome::kStuck;

    const T target = next_target(scores.mean);
    for (Index i = 0; i < size(); ++i)
      imbalances[i] -= signs_[i] * (target - alpha) * problem_.weight(support_[i]);
    open_round(correlations, maximum(scores.top, target), target);
    const Index steps = follow(job, [] {});
    if (steps == kLost) return Outcome::kStuck;
    idle_rounds_ = steps == 0 ? idle_rounds_ + 1 : 0;
    return Outcome::kRunning;
  }

  /// The exact path, as one round with every atom on the shortlist. Calls visit(λ) with the code at each
  /// knot.
  template <class Visit>
  void trace(const Tile<T>& tile, const LassoRule& rule, T* correlations, Job& job, const Visit& visit) {
    start(tile, 0, rule, tile.atoms.padded_count);
    problem_.finish_correlations(correlations);
    // With no later round to correct the end point, its errors would show as a burst of knots just before it.
    tolerance_ = least_sign_change_ = kPathMargin * problem_.tolerance(0);
    T top = 0;
    for (Index j = 0; j < slots_; ++j) {
      const T length = problem_.signal().relative_lengths[j];
      shortlist_[j] = length > 0 ? static_cast<std::int32_t>(j) : kNoAtom;
      top = maximum(top, (rule.positive ? correlations[j] : absolute(correlations[j])) * length);
    }
    open_round(correlations, maximum(top, problem_.alpha()), problem_.alpha());
    if (follow(job, [&] { visit(lambda_); }) != kLost) visit(target_);
  }

  LassoProblem<T>& problem() { return problem_; }
  Index size() const { return factor_.size(); }
  std::int32_t* support() { return support_.data(); }
  T* code() { return now_.data() + slots_; }

 private:
  // Measured: a longer list saves fewer rounds than its inner products cost, even with thousands of atoms.
  static constexpr Index kShortlist = 2 * padded<T>(1);
  static constexpr Index kMaxRounds = 64;
  static constexpr Index kMaxIdleRounds = 3;
  static constexpr Index kLost = -1;
  static constexpr std::int32_t kNoAtom = -1;
  // An atom is dependent on the active ones unless its squared pivot is this many times its rounding error.
  static constexpr T kPivotMargin = 16;
  static constexpr T kPathMargin = 1e4;

  struct Scores {
    T top;
    T mean;
  };

  void start(const Tile<T>& tile, Index row, const LassoRule& rule, Index slots) {
    problem_.set(tile, row, rule);
    // Only what the last solve left nonzero needs clearing.
    const Index dirty = slots_ + size();
    const Index room = slots + problem_.max_support() + kAtomPadding;
    for (Buffer<T>* vector : {&now_, &end_, &signs_, &work_}) vector->grow(room);
    for (Buffer<T>* vector : {&now_, &end_, &signs_}) std::memset(vector->data(), 0, dirty * sizeof(T));
    for (Buffer<T>* vector : {&weights_, &limits_, &pivots_}) vector->reserve(slots);
    support_.grow(room);
    shortlist_.reserve(slots);
    slots_ = slots;
    factor_.reset(slots);
    rounds_ = 0;
    idle_rounds_ = 0;
    target_ = kInfinity<T>;
  }

  // Slot s takes the best of atoms s, s + slots, s + 2 · slots, ...: nearly the best overall, with no branch.
  // A score is the penalty at which the atom would enter, less what rounding could explain.
  [[gnu::flatten]] Scores choose_shortlist(const T* correlations) {
    constexpr int kVectors = 4;
    const Sides<T> sides(problem_.positive());
    const T* lengths = problem_.signal().relative_lengths;
    const Index n_atoms = problem_.atoms().padded_count;
    const T tolerance = tolerance_;
    Vec<T> top = {};
    Vec<T> sum = {};
    for (Index slot = 0; slot < slots_; slot += kVectors * kLanes<T>) {
      BestLanes<T> best[kVectors];
      for (Index j = slot; j < n_atoms; j += slots_) {
        unroll<kVectors>([&](auto v) {
          const Index at = j + v * kLanes<T>;
          best[v].offer((sides.size(load(correlations + at)) - tolerance) * load(lengths + at), j);
        });
      }
      unroll<kVectors>([&](auto v) {
        const auto atoms =
            best[v].values > 0 ? best[v].indices() + v * kLanes<T> : broadcast<LaneInt<T>>(kNoAtom);
        for (Index i = 0; i < kLanes<T>; ++i) shortlist_[slot + v * kLanes<T> + i] = atoms[i];
        top = maximum(top, best[v].values);
        sum += maximum(best[v].values, Vec<T>{});
      });
    }
    return {lane_max(top), lane_sum(sum) / slots_};
  }

  // Far past the shortlist's typical score, atoms outside it would be entering and the steps would be wasted.
  T next_target(T mean_score) const {
    const T alpha = problem_.alpha();
    const T reach = minimum(target_, T{0.7} * mean_score);
    const bool go_on = idle_rounds_ > 0 || problem_.atoms().count <= slots_;
    return go_on || reach < T{1.2} * alpha ? alpha : reach;
  }

  // Takes the active atoms' imbalances at `target` from work_.
  void open_round(const T* correlations, T lambda, T target) {
    lambda_ = lambda;
    target_ = target;
    for (Index s = 0; s < slots_; ++s) {
      const bool open = shortlist_[s] != kNoAtom;
      shortlist_[s] = maximum(shortlist_[s], 0);
      now_[s] = correlations[shortlist_[s]];
      weights_[s] = problem_.signal().relative_lengths[shortlist_[s]];
      limits_[s] = open ? 0 : kInfinity<T>;
      pivots_[s] = 1;
    }
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      const Vec<T> weights = 1 / maximum(load(&weights_[s]), broadcast(std::numeric_limits<T>::min()));
      store(&weights_[s], weights);
      store(&limits_[s], load(&limits_[s]) + target * weights);
    }
    for (Index i = 0; i < size(); ++i)
      problem_.inner_products(support_[i], shortlist_.data(), slots_, factor_.row(i));
    factor_.transform(work_.data());
    // The lead holds minus the shortlist's projections, so a row moves correlations and coefficients alike.
    for (Index i = 0; i < size(); ++i) {
      for (Index s = 0; s < slots_; s += kLanes<T>) {
        const Vec<T> projections = load(factor_.row(i) + s);
        store(factor_.row(i) + s, -projections);
        store(&pivots_[s], load(&pivots_[s]) - projections * projections);
      }
    }
    const T* move = factor_.combine(work_.data(), 1);
    for (Index i = 0; i < slots_ + size(); i += kLanes<T>) store(&end_[i], load(&now_[i]) + load(move + i));
  }

  // Steps from event to event until the end point is reached. Returns their number, or kLost.
  template <class Visit>
  Index follow(Job& job, const Visit& at_knot) {
    for (Index steps = 0; steps < 16 * (slots_ + size()); ++steps) {
      const Best<T> event = next_event();
      if (!(event.value >= -1)) {
        std::memcpy(code(), &end_[slots_], size() * sizeof(T));
        return steps;
      }
      move_by(-event.value);
      if (event.index >= slots_) now_[event.index] = 0;
      at_knot();
      if (event.index < slots_) {
        enter(event.index);
      } else {
        leave(event.index - slots_);
      }
      if (size() * (slots_ + size()) > (1 << 16)) job.checkpoint();
    }
    return kLost;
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
      offer(lambda_ * load(&weights_[s]) - sides.flip(load(&now_[s]), end),
            sides.size(end) - load(&limits_[s]), tolerance_ / 2, s);
    }
    for (Index i = 0; i < size(); i += kLanes<T>) {
      const Vec<T> signs = load(&signs_[i]);
      offer(signs * load(&now_[slots_ + i]), -signs * load(&end_[slots_ + i]), least_sign_change_,
            slots_ + i);
    }
    return first.best();
  }

  void move_by(T fraction) {
    lambda_ += fraction * (target_ - lambda_);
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
    if (!is_independent(slot)) {
      const T taken = make_way(sign);
      if (taken < 0 || !is_independent(slot)) {
        limits_[slot] = kInfinity<T>;  // If it really must enter, the next check says so.
        return;
      }
      code()[size()] = sign * taken;
    }
    const T inverse_pivot = 1 / square_root(pivots_[slot] + problem_.ridge(atom));
    T* row = factor_.spare();
    const T* products = work_.data();
    T* pivots = pivots_.data();
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      const Vec<T> remainder = load(row + s) - load(products + s);
      store(row + s, remainder);
      store(pivots + s, load(pivots + s) - (remainder * inverse_pivot) * (remainder * inverse_pivot));
    }
    limits_[slot] = kInfinity<T>;
    support_[size()] = atom;
    signs_[size()] = sign;
    factor_.append(inverse_pivot, (end_[slot] - sign * limit) * inverse_pivot, end_.data());
  }

  // Leaves the atom's inner products with the shortlist in work_, and minus its projection in the spare row.
  bool is_independent(Index slot) {
    problem_.inner_products(shortlist_[slot], shortlist_.data(), slots_, work_.data());
    const T* expansion = factor_.combine(factor_.row(0) + slot, factor_.stride()) + slots_;
    Vec<T> squares = {};
    for (Index i = 0; i < size(); i += kLanes<T>) squares += load(expansion + i) * load(expansion + i);
    const T squared_pivot = pivots_[slot] + problem_.ridge(shortlist_[slot]);
    return squared_pivot > kPivotMargin * kEpsilon<T> * (1 + lane_sum(squares)) &&
           (size() < problem_.atoms().n_features || problem_.has_ridge());
  }

  // An atom that is a combination of active ones can only replace one: it takes over their weight, at no
  // change of the residual, until the first has none left. Returns its coefficient then, or −1 if that never
  // happens.
  [[gnu::noinline]] T make_way(T sign) {
    const T* change = factor_.spare() + slots_;
    Best<T> first{kInfinity<T>, -1};
    for (Index i = 0; i < size(); ++i) {
      const T rate = -sign * change[i] * signs_[i];
      const T reach = maximum<T>(code()[i] * signs_[i], 0) / rate;
      if (rate > square_root(kEpsilon<T>) && reach < first.value) first = {reach, i};
    }
    if (first.index < 0) return -1;
    add_scaled(code(), sign * first.value, change, size());
    leave(first.index);
    return first.value;
  }

  void leave(Index position) {
    const Index count = size();
    const std::int32_t atom = support_[position];
    const T sign = signs_[position];
    const T squared_pivot = 1 / factor_.remove(position);
    const T pull = end_[slots_ + position] * squared_pivot;
    erase_entry(support_.data(), position, count);
    for (T* values : {signs_.data(), code(), &end_[slots_]}) erase_entry(values, position, count);
    const T* lost = factor_.spare();
    for (Index i = 0; i < slots_ + size(); i += kLanes<T>)
      store(&end_[i], load(&end_[i]) - pull * load(lost + i));
    for (Index s = 0; s < slots_; s += kLanes<T>) {
      store(&pivots_[s], load(&pivots_[s]) + squared_pivot * load(lost + s) * load(lost + s));
    }

    // It may have to return within this round, so it takes a free slot if there is one.
    Index slot = 0;
    while (slot < slots_ && limits_[slot] != kInfinity<T>) ++slot;
    if (slot == slots_) return;
    shortlist_[slot] = atom;
    weights_[slot] = problem_.weight(atom);
    limits_[slot] = target_ * weights_[slot];
    now_[slot] = sign * lambda_ * weights_[slot];
    end_[slot] = sign * limits_[slot] + pull;
    pivots_[slot] = squared_pivot - problem_.ridge(atom);
    problem_.inner_products(atom, support_.data(), size(), work_.data());
    for (Index i = 0; i < size(); ++i) {
      Vec<T> sum = {};
      for (Index j = 0; j <= i; j += kLanes<T>) sum += load(factor_.row(i) + slots_ + j) * load(&work_[j]);
      factor_.row(i)[slot] = -lane_sum(sum);
    }
  }

  LassoProblem<T> problem_;
  InverseCholesky<T> factor_;
  Buffer<T> now_;
  Buffer<T> end_;
  Buffer<T> work_;

  // Per active atom.
  Buffer<std::int32_t> support_;
  Buffer<T> signs_;

  // Per slot of the shortlist.
  Index slots_ = 0;
  Buffer<std::int32_t> shortlist_;
  Buffer<T> weights_;
  Buffer<T> limits_;  // The bound at the round's target; infinite for a free slot.
  Buffer<T> pivots_;  // The squared distance from the span of the active atoms.

  T lambda_ = 0;
  T target_ = 0;
  T tolerance_ = 0;
  T least_sign_change_ = 0;
  Index rounds_ = 0;
  Index idle_rounds_ = 0;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
