// The penalty at which the lasso's path meets a bound on the error or on the L1 norm.
//
// While the support stays, lowering the penalty by f moves the code by G⁻¹(imbalances + f · signs ∘ weights).
// The L1 norm is then linear in f and the squared error quadratic, so each round can aim at the bound
// exactly. That is Newton's method on the whole path.
#pragma once

#include "coding/lasso/lars_round.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

template <class T>
T weighted_l1(LarsRound<T>& round) {
  T sum = 0;
  for (Index i = 0; i < round.size(); ++i)
    sum += round.problem().weight(round.support()[i]) * absolute(round.code()[i]);
  return sum;
}

template <class T>
class BoundSeeker {
 public:
  struct Aim {
    bool met;       ///< By the present code, as closely as rounding allows.
    T fall;         ///< Of the penalty. Infinite if this support cannot reach the bound.
    bool at_start;  ///< No penalized atom is active, so the present penalty means nothing.
  };

  Aim aim(LarsRound<T>& round, bool as_balanced) {
    LassoProblem<T>& problem = round.problem();
    const Index size = round.size();
    T* pulls = vectors_.reserve(2 * size + 1);
    T* ridges = pulls + size;
    for (Index i = 0; i < size; ++i) {
      pulls[i] = round.signs()[i] * problem.weight(round.support()[i]);
      ridges[i] = problem.ridge(round.support()[i]) * round.code()[i];
    }
    const T alpha = problem.alpha();
    T slope = 0;        // Of the L1 norm.
    T drift = 0;        // What balancing the active atoms adds to the L1 norm,
    T gain = 0;         // and takes from the squared error.
    T ridge_slope = 0;  // Of half the l2 penalty, which is no part of that error.
    for (Index i = 0; i < size; ++i) {
      const T pull = round.component(i, pulls);
      const T imbalance = as_balanced ? 0 : round.component(i, round.imbalances());
      const T ridge = problem.has_ridge() ? round.component(i, ridges) : 0;
      slope += pull * pull;
      drift += pull * imbalance;
      gain += imbalance * (imbalance + 2 * (alpha * pull + ridge));
      ridge_slope += ridge * pull;
    }

    // The aim is a little inside the bound, so that whatever counts as meeting it does.
    const bool by_error = problem.max_squared_error() >= 0;
    const T bound = by_error ? problem.max_squared_error() : problem.max_l1();
    const T room =
        by_error ? 2 * square_root(bound) * problem.noise(round.code(), size) : 4 * kEpsilon<T> * bound;
    const T value =
        by_error ? problem.squared_error(round.support(), round.code(), size) : weighted_l1(round);
    const T gap = by_error ? value - (bound - room) : (bound - room) - value;
    if (slope == 0) {
      const bool met = by_error ? value <= bound : bound == 0;
      return {met, met ? -kInfinity<T> : kInfinity<T>, true};
    }
    const bool met = absolute(gap) <= room;
    if (!by_error) return {met, (gap - drift) / slope, false};
    const T rate = alpha * slope + ridge_slope;
    const T divisor = rate + square_root(rate * rate - slope * (gap - gain));
    return {met, divisor > 0 ? (gap - gain) / divisor : kInfinity<T>, false};
  }

 private:
  Buffer<T> vectors_;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
