// LARS for the lasso, on a shortlist of atoms.
//
// Plain LARS visits every atom at every step. Here a round picks the few dozen inactive atoms nearest to
// entering, and follows the path with those alone for many steps. Then the caller correlates the residual
// with all atoms afresh. An atom that the shortlist missed now exceeds its bound, and enters early in the
// next round: the inactive atoms' bound restarts at the largest correlation, and all bounds shrink together
// to the round's target. The solve ends only when fresh correlations meet the optimality conditions, so that
// check is part of the method.
#pragma once

#include "coding/lasso/lars_round.simd.hpp"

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
    LarsRound<T>::start(tile, row, parameters, kSlots);
    rounds_ = 0;
    idle_rounds_ = 0;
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
    const Scores scores = choose_shortlist(correlations, tolerance);
    if (balanced && scores.top <= alpha)
      return !kProvisional<T> || loses_nothing(correlations, mass) ? Outcome::kSolved : Outcome::kStuck;
    if (++rounds_ > kMaxRounds + 2 * size() || idle_rounds_ > kMaxIdleRounds) return Outcome::kStuck;

    const T target = last_target_ = next_target(scores.mean);
    for (Index i = 0; i < size(); ++i)
      imbalances[i] -= signs[i] * (target - alpha) * problem().weight(active[i]);
    this->open(correlations, maximum(scores.top, target), target, {tolerance / 2, 0},
               [&](Index atom, T* products) {
                 problem().inner_products(atom, this->shortlist(), kSlots, products);
               });
    Index steps = 0;
    while (this->step()) {
      if (++steps >= kStepsPerAtom * (kSlots + size())) return Outcome::kStuck;
      if (size() * (kSlots + size()) > (1 << 16)) job.checkpoint();
    }
    idle_rounds_ = steps == 0 ? idle_rounds_ + 1 : 0;
    return Outcome::kRunning;
  }

 private:
  // Measured: a longer list saves fewer rounds than its inner products cost, even with thousands of atoms.
  static constexpr Index kSlots = 2 * padded<T>(1);
  static constexpr Index kMaxRounds = 64;
  static constexpr Index kMaxIdleRounds = 3;

  struct Scores {
    T top;
    T mean;
  };

  // Conditions that hold within a tolerance leave a duality gap of about tolerance · mass. That is compared
  // with the squared error, not the objective, in which a large penalty could hide a bad fit.
  bool loses_nothing(const T* correlations, T mass) {
    const T tolerance = problem().tolerance(mass);
    const auto gap_is_negligible = [&](T error) {
      return tolerance <= kNegligibleLoss * problem().alpha() && tolerance * mass <= kNegligibleLoss * error;
    };
    const T norm = problem().signal().norm;
    if (norm == 0) return true;
    // The penalty is the residual's inner product with the fit, which is no longer than the signal.
    const T penalty = problem().alpha() * mass;
    if (gap_is_negligible(penalty * penalty / (norm * norm))) return true;
    const T error = problem().squared_error(support(), code(), size());
    if (error + 2 * penalty <= problem().signal().error_floor(kEpsilon<T>, mass)) return true;
    return error <= 2 * norm * norm &&
           (gap_is_negligible(error) ||
            curvature_bounds_loss(correlations, tolerance, kNegligibleLoss * error));
  }

  // The sharper test: an atom gains no more than its squared excess over its squared distance from the rest.
  [[gnu::noinline]] bool curvature_bounds_loss(const T* correlations, T tolerance, T allowed) {
    const T per_atom = T{1} / static_cast<T>(maximum<Index>(size(), 1));
    const T imbalance = square_root(dot(this->imbalances(), this->imbalances(), size()) * per_atom);
    const T noise = maximum(imbalance, problem().noise(code(), size()));
    T loss = noise * noise * this->amplification();
    // Balancing the active atoms would move the residual, and with it the other correlations.
    const T margin = tolerance + square_root(loss * per_atom);
    const T* lengths = problem().signal().relative_lengths;
    for (std::int32_t atom = 0; atom < problem().atoms().count && loss <= allowed; ++atom) {
      if (problem().excess(atom, correlations[atom], margin) == 0 || is_active(atom)) continue;
      // With either sign open to them, two such atoms could cancel and gain far more than each alone.
      if (!problem().positive() && margin * lengths[atom] > problem().alpha() / 2) return false;
      const T distance = this->squared_distance(atom);
      if (!(distance > 128 * kEpsilon<T>)) return false;
      loss += margin * margin / distance;
    }
    return loss <= allowed;
  }

  bool is_active(std::int32_t atom) {
    for (Index i = 0; i < size(); ++i) {
      if (support()[i] == atom) return true;
    }
    return false;
  }

  // Slot s takes the best of atoms s, s + slots, s + 2 · slots, ...: nearly the best overall, with no branch.
  // A score is the penalty at which the atom would enter, less what rounding could explain.
  [[gnu::flatten]] Scores choose_shortlist(const T* correlations, T tolerance) {
    constexpr int kVectors = 4;
    const Sides<T> sides(problem().positive());
    const T* lengths = problem().signal().relative_lengths;
    const Index n_atoms = problem().atoms().padded_count;
    std::int32_t* const shortlist = this->shortlist();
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
        const auto atoms =
            best[v].values > 0 ? best[v].indices() + v * kLanes<T> : broadcast<LaneInt<T>>(kNoAtom);
        for (Index i = 0; i < kLanes<T>; ++i) shortlist[slot + v * kLanes<T> + i] = atoms[i];
        top = maximum(top, best[v].values);
        sum += maximum(best[v].values, Vec<T>{});
      });
    }
    return {lane_max(top), lane_sum(sum) / kSlots};
  }

  // Far past the shortlist's typical score, atoms outside it would be entering and the steps would be wasted.
  T next_target(T mean_score) {
    const T alpha = problem().alpha();
    const T reach = minimum(last_target_, T{0.7} * mean_score);
    const bool go_on = idle_rounds_ > 0 || problem().atoms().count <= kSlots;
    return go_on || reach < T{1.2} * alpha ? alpha : reach;
  }

  T last_target_ = 0;
  Index rounds_ = 0;
  Index idle_rounds_ = 0;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
