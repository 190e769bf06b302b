// LARS for the lasso, on a shortlist of atoms.
//
// Plain LARS visits every atom at every step. Here a round picks the few dozen inactive atoms nearest to
// entering, and follows the path with those alone for many steps. Then the caller correlates the residual
// with all atoms afresh. An atom that the shortlist missed now exceeds its bound, and enters early in the
// next round: the inactive atoms' bound restarts at the largest correlation, and all bounds shrink together
// to the round's target. The solve ends only when fresh correlations meet the optimality conditions, so that
// check is part of the method.
//
// Weights scale each atom's bound. A bound on the error or the L1 norm chooses each round's target. A cap on
// the atoms needs the true order of events, so there every atom is listed. So it is among few atoms, where
// one round along the true path costs less than several on shortlists.
#pragma once

#include "coding/lasso/loss.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

enum class Outcome : std::uint8_t { kRunning, kSolved, kStuck };

template <class T>
class Lars : private LarsRound<T> {
 public:
  using LarsRound<T>::code;
  using LarsRound<T>::problem;
  using LarsRound<T>::size;
  using LarsRound<T>::support;

  void start(const Tile<T>& tile, Index row, const LassoParameters& parameters) {
    problem().set(tile, row, parameters);
    traced_ = !problem().is_capped() && !(problem().has_gram() && tile.atoms.count <= kFewAtoms);
    this->clear(traced_ ? kSlots : round_up(tile.atoms.count, kSlots));
    if (!traced_) this->list_all_atoms();
    floor_ = problem().alpha();
    if (!traced_ || problem().is_bounded()) problem().set_alpha(problem().ceiling());
    rounds_ = 0;
    idle_rounds_ = 0;
    late_steps_ = 0;
    last_fall_ = 0;
    last_target_ = kInfinity<T>;
  }

  /// Checks the current code against the residual's `correlations`, which it overwrites. Unless the code is
  /// optimal, runs one round.
  Outcome advance(T* correlations, Job& job) {
    const T alpha = problem().alpha();
    const T mass = absolute_sum(code(), size());
    const T tolerance = problem().tolerance(mass);
    const std::int32_t* active = support();
    const T* signs = this->signs();
    T* imbalances = this->imbalances();
    bool balanced = true;
    for (Index i = 0; i < size(); ++i) {
      imbalances[i] = problem().imbalance(active[i], correlations[active[i]], code()[i], signs[i], alpha);
      balanced &= absolute(imbalances[i]) <= tolerance;
      correlations[active[i]] = 0;
    }
    const Scores scores = this->is_whole() ? Scores{top_score(correlations, tolerance), 0}
                                           : choose_candidates(correlations, tolerance);
    const bool optimal = balanced && scores.top <= alpha;
    if (optimal && !traced_) return trace(correlations, scores.top, tolerance, job);
    const Goal goal = choose_goal(scores.top, optimal, tolerance);
    if (optimal && goal.reached) {
      const bool trusted =
          kProvisional<T> ? LossCheck<T>(*this).loses_nothing(correlations, mass) : !has_run_away(mass);
      return trusted ? Outcome::kSolved : Outcome::kStuck;
    }
    if (++rounds_ > kMaxRounds + 2 * size() || idle_rounds_ > kMaxIdleRounds) return Outcome::kStuck;

    // No penalty keeps a free atom out, so those enter first, by themselves, while the path waits.
    const bool only_free = scores.top == kInfinity<T>;
    if (!only_free) last_target_ = next_target(goal.alpha, scores.mean);
    const T target = last_target_ < kInfinity<T> ? last_target_ : alpha;
    open_round(correlations, only_free ? target : maximum(scores.top, target), target,
               target == goal.alpha ? goal.fall : alpha - target, tolerance, only_free);
    if (only_free) this->stagger_entries();
    if (goal.alpha != alpha) problem().set_alpha(target);
    const Index steps = follow(job, [](bool /*is_entry*/) { return false; });
    const bool closing_in = absolute(goal.fall) < std::exchange(last_fall_, absolute(goal.fall)) / 2;
    idle_rounds_ = steps == 0 && !(goal.alpha < alpha / 2) && !closing_in ? idle_rounds_ + 1 : 0;
    // After the true path little is left to do, unless the rounds themselves cycle.
    if (this->is_whole() && traced_) late_steps_ += steps;
    return steps < 0 || late_steps_ > patience() ? Outcome::kStuck : Outcome::kRunning;
  }

 private:
  // Measured: a longer list saves fewer rounds than its inner products cost, even with thousands of atoms.
  static constexpr Index kSlots = 2 * padded<T>(1);
  static constexpr Index kFewAtoms = 128;
  static constexpr Index kMaxRounds = 64;
  static constexpr Index kMaxIdleRounds = 3;
  static_assert(kSlots % (kVectorsPerRun * kLanes<T>) == 0 && kAtomPadding % kSlots == 0,
                "the shortlist is scanned a run at a time");

  struct Scores {
    T top;
    T mean;
  };

  // Where the path should end, as far as can be told now. `fall` leads there, in finer steps than alpha has.
  struct Goal {
    T alpha;
    T fall;
    bool reached;
  };

  // The tolerance grows with the coefficients, so huge ones meet it even where no code at all would fit
  // better.
  bool has_run_away(T mass) {
    const T norm = problem().signal().norm;
    return mass > kModestMass * norm &&
           !(problem().squared_error(support(), code(), size()) <= 2 * norm * norm);
  }

  Goal choose_goal(T top, bool optimal, T tolerance) {
    const T alpha = problem().alpha();
    if (size() > problem().cap()) {
      // Mending the code at the cap has let in the atom that was about to enter.
      floor_ = alpha + tolerance * static_cast<T>(1 << minimum<Index>(rounds_, 20));
      return {floor_, alpha - floor_, false};
    }
    if (!traced_ || !problem().is_bounded() || top == kInfinity<T>) return {alpha, 0, true};
    // Correcting imbalances that are mere rounding would only move the code off the bound again.
    const typename BoundSeeker<T>::Aim aim = seeker_.aim(*this, /*as_balanced=*/optimal);
    // Far from the present support the aim is too low, and at no penalty at all any exact fit would pass.
    const T stage = (aim.at_start ? minimum(alpha, top) : alpha) / 4;
    const T lowest = maximum(floor_, stage > tolerance ? stage : 0);
    const T wanted = alpha - aim.fall;
    const T goal = minimum(maximum(wanted, lowest), problem().ceiling());
    const bool reached = aim.met || (alpha <= floor_ && aim.fall >= 0);
    for (Index i = 0; optimal && !reached && i < size(); ++i) this->imbalances()[i] = 0;
    return {goal, goal == wanted ? aim.fall : alpha - goal, reached};
  }

  // Follows the true path from its start until one atom too many would enter, or it may be past a bound.
  Outcome trace(const T* correlations, T top, T tolerance, Job& job) {
    traced_ = true;
    T lambda = maximum(top, floor_);
    open_round(correlations, lambda, floor_, 0, tolerance, /*only_free=*/false);
    T error = problem().is_bounded() ? problem().squared_error(support(), code(), size()) : 0;
    T l1 = 0;
    bool at_bound = false;
    const Index steps = follow(job, [&](bool is_entry) {
      if (is_entry && size() >= problem().cap()) return true;
      if (!problem().is_bounded()) return false;
      const T before = std::exchange(l1, weighted_l1<T>(*this));
      if (problem().max_l1() >= 0) return at_bound = l1 > problem().max_l1();
      error -= (std::exchange(lambda, this->lambda()) + this->lambda()) * (l1 - before);
      // Past an exact fit, rounding errors would lead the path anywhere.
      const T doubt = 16 * problem().tolerance(l1) * (problem().signal().norm + l1);
      return at_bound = error - doubt < problem().max_squared_error();
    });
    if (at_bound) {
      problem().set_alpha(this->lambda());
      this->back_up(-seeker_.aim(*this, /*as_balanced=*/true).fall);
    } else {
      floor_ = this->lambda();
    }
    problem().set_alpha(last_target_ = this->lambda());
    return steps < 0 ? Outcome::kStuck : Outcome::kRunning;
  }

  void open_round(const T* correlations, T start, T target, T fall, T tolerance, bool only_free) {
    for (Index i = 0; i < size(); ++i)
      this->imbalances()[i] += this->signs()[i] * fall * problem().weight(support()[i]);
    const typename LarsRound<T>::Slack slack{tolerance / 2, 0};
    if (this->is_whole())
      return this->open_whole(correlations, start, target, slack,
                              only_free ? std::numeric_limits<T>::max() : 0);
    if (rounds_ > 1 && !only_free && amend_shortlist(target))
      return this->reopen(correlations, start, target, slack);
    for (Index s = 0; s < kSlots; ++s)
      this->shortlist()[s] =
          scores_[s] > (only_free ? std::numeric_limits<T>::max() : 0) ? candidates_[s] : kNoAtom;
    this->open(correlations, start, target, slack, [&](Index atom, T* products) {
      problem().inner_products(atom, this->shortlist(), this->slots(), products);
    });
  }

  // Near the end, few atoms are past their bounds. Adding those to the last list costs less than a new one.
  bool amend_shortlist(T target) {
    constexpr int kMaxNewcomers = 8;
    std::uint64_t past = 0;
    for (Index s = 0; s < kSlots; s += kLanes<T>)
      past |= std::uint64_t{lane_bits(load(scores_ + s) > target)} << s;
    if (__builtin_popcountll(past) > kMaxNewcomers) return false;
    for (; past != 0; past &= past - 1) {
      const int slot = __builtin_ctzll(past);
      this->relist(slot, static_cast<std::int32_t>(candidates_[slot]));
    }
    return true;
  }

  Index patience() const { return kStepsPerAtom * (kSlots + size()); }

  // Returns the number of events, or −1 if LARS cycles, which shows as many that do not halve the penalty.
  template <class StopsBefore>
  Index follow(Job& job, const StopsBefore& stops_before) {
    Index steps = 0;
    Index marked_step = 0;
    T marked_lambda = this->lambda();
    while (this->step(stops_before)) {
      if (++steps - marked_step >= patience()) {
        if (!(this->lambda() < marked_lambda / 2)) return -1;
        marked_step = steps;
        marked_lambda = this->lambda();
      }
      if (size() * (this->slots() + size()) > (1 << 16)) job.checkpoint();
    }
    return steps;
  }

  // A score is the penalty at which the atom would enter, less what rounding could explain.
  T top_score(const T* correlations, T tolerance) {
    const Sides<T> sides(problem().positive());
    const T* lengths = problem().signal().relative_lengths;
    Vec<T> top = {};
    for (Index j = 0; j < this->slots(); j += kLanes<T>)
      top = maximum((sides.size(load(correlations + j)) - tolerance) * load(lengths + j), top);
    return lane_max(top);
  }

  // Slot s takes the best of atoms s, s + slots, s + 2 · slots, ...: nearly the best overall, with no branch.
  [[gnu::flatten]] Scores choose_candidates(const T* correlations, T tolerance) {
    constexpr int kVectors = kVectorsPerRun;
    const Sides<T> sides(problem().positive());
    const T* lengths = problem().signal().relative_lengths;
    const Index n_atoms = problem().atoms().padded_count;
    Vec<T> top = {};
    Vec<T> sum = {};
    for (Index slot = 0; slot < kSlots; slot += kVectors * kLanes<T>) {
      BestLanes<T> best[kVectors];
      for (Index j = slot; j < n_atoms; j += kSlots) {
        unroll<kVectors>([&](auto v) {
          const Index at = j + v * kLanes<T>;
          best[v].offer((sides.size(load(correlations + at)) - tolerance) * load(lengths + at), j);
        });
      }
      unroll<kVectors>([&](auto v) {
        store(candidates_ + slot + v * kLanes<T>, best[v].indices() + v * kLanes<T>);
        store(scores_ + slot + v * kLanes<T>, best[v].values);
        top = maximum(top, best[v].values);
        sum += maximum(best[v].values, Vec<T>{});
      });
    }
    return {lane_max(top), lane_sum(sum) / kSlots};
  }

  // Far past the shortlist's typical score, atoms outside it would be entering and the steps would be wasted.
  T next_target(T alpha, T mean_score) {
    const T reach = minimum(last_target_, T{0.7} * mean_score);
    const bool go_on = idle_rounds_ > 0 || this->is_whole() || problem().atoms().count <= kSlots;
    return go_on || reach < T{1.2} * alpha ? alpha : reach;
  }

  BoundSeeker<T> seeker_;
  LaneInt<T> candidates_[kSlots];  // For the next shortlist.
  T scores_[kSlots];
  bool traced_ = true;  // The true path has been followed, if all atoms are listed.
  T floor_ = 0;         // The path goes no lower.
  T last_target_ = 0;
  T last_fall_ = 0;
  Index late_steps_ = 0;
  Index rounds_ = 0;
  Index idle_rounds_ = 0;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
