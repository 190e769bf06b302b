// Whether rounding has cost a float32 lasso anything, once its code meets the optimality conditions.
#pragma once

#include "coding/lasso/bounds.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

template <class T>
class LossCheck {
 public:
  explicit LossCheck(LarsRound<T>& round) : round_(round), problem_(round.problem()) {}

  /// Conditions that hold within a tolerance leave a duality gap of about tolerance · mass. That is compared
  /// with the squared error, not the objective, in which a large penalty could hide a bad fit.
  bool loses_nothing(const T* correlations, T mass) {
    const T tolerance = problem_.tolerance(mass);
    const auto gap_is_negligible = [&](T error) {
      return problem_.signal().n_free == 0 && tolerance <= kNegligibleLoss * problem_.alpha() &&
             tolerance * mass <= kNegligibleLoss * error;
    };
    const T norm = problem_.signal().norm;
    if (norm == 0) return true;
    // The penalty is the residual's inner product with the fit, which is no longer than the signal.
    const T penalty = problem_.alpha() * mass;
    if (gap_is_negligible(penalty * penalty / (norm * norm))) return true;
    const T error = problem_.squared_error(round_.support(), round_.code(), round_.size());
    const T objective = error + 2 * problem_.alpha() * weighted_l1(round_);
    if (problem_.is_exact(objective, mass, round_.support(), round_.size())) return true;
    return error <= 2 * norm * norm &&
           (gap_is_negligible(error) ||
            curvature_bounds_loss(correlations, tolerance, kNegligibleLoss * error));
  }

 private:
  // The sharper test: an atom gains no more than its squared excess over its squared distance from the rest.
  [[gnu::noinline]] bool curvature_bounds_loss(const T* correlations, T tolerance, T allowed) {
    const T per_atom = T{1} / static_cast<T>(maximum<Index>(round_.size(), 1));
    const T imbalance = square_root(dot(round_.imbalances(), round_.imbalances(), round_.size()) * per_atom);
    const T noise = maximum(imbalance, problem_.noise(round_.code(), round_.size()));
    T loss = noise * noise * round_.amplification();
    // Balancing the active atoms would move the residual, and with it the other correlations.
    const T margin = tolerance + square_root(loss * per_atom);
    const T* lengths = problem_.signal().relative_lengths;
    for (std::int32_t atom = 0; atom < problem_.atoms().count && loss <= allowed; ++atom) {
      if (problem_.excess(atom, correlations[atom], margin) == 0 || is_active(atom)) continue;
      // With either sign open to them, two such atoms could cancel and gain far more than each alone.
      if (!problem_.positive() && margin * lengths[atom] > problem_.alpha() / 2) return false;
      const T distance = round_.squared_distance(atom);
      if (!(distance > 128 * kEpsilon<T>)) return false;
      // Its own correlation moves as the active ones that it is made of do.
      const T own_margin = tolerance + noise * square_root(round_.squared_expansion());
      const T excess = problem_.excess(atom, correlations[atom], own_margin);
      loss += excess * excess / distance;
    }
    return loss <= allowed;
  }

  bool is_active(std::int32_t atom) {
    for (Index i = 0; i < round_.size(); ++i) {
      if (round_.support()[i] == atom) return true;
    }
    return false;
  }

  LarsRound<T>& round_;
  LassoProblem<T>& problem_;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
