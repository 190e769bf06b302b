// The lasso's last resort: an active-set descent (Goldfarb and Idnani's method, on the lasso's dual).
//
// Every step lowers the objective, so ties cannot make it cycle. It orthogonalizes the atoms themselves and
// never forms their inner products, so it resolves angles down to eps where LARS stops at √eps.
#pragma once

#include "coding/correlator.simd.hpp"
#include "coding/lasso/problem.simd.hpp"
#include "linalg/inverse_cholesky.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

class SafeLasso {
 public:
  void solve(const Tile<double>& tile, Index row, const LassoRule& rule, Solutions& solutions, Job& job) {
    problem_.set(tile, row, rule);
    // The l2 penalty gives each atom one more coordinate of its own.
    carried_ = problem_.width() + (problem_.has_ridge() ? tile.atoms.padded_count : 0);
    factor_.reset(carried_);
    const Index room = problem_.max_support() + kAtomPadding;
    for (Buffer<double>* vector : {&code_, &signs_, &imbalances_, &weights_}) vector->assign_zeros(room);
    support_.assign_zeros(room);
    remainder_.reserve(carried_ + room);

    const Index patience = 64 + 4 * minimum(tile.atoms.count, carried_);
    for (Index step = 0; step < 16 * patience; ++step) {
      correlator_.clear(tile.atoms);
      problem_.residual(support_.data(), code_.data(), size(), correlator_.add());
      correlator_.run(job);
      problem_.finish_correlations(correlator_.products(0));
      // The check has rounding errors of its own, so a solve that keeps missing narrowly gets more room.
      const auto slack = static_cast<double>(minimum<Index>(4, 1 + step / patience));
      const double tolerance = slack * problem_.tolerance(absolute_sum(code_.data(), size()));
      if (!improve(correlator_.products(0), tolerance, job)) {
        problem_.record(support_.data(), code_.data(), size(), solutions);
        return;
      }
    }
    problem_.give_up(solutions);
  }

 private:
  Index size() const { return factor_.size(); }

  // Takes one step, unless the code is optimal.
  bool improve(double* correlations, double tolerance, Job& job) {
    bool balanced = true;
    for (Index i = 0; i < size(); ++i) {
      imbalances_[i] =
          problem_.imbalance(support_[i], correlations[support_[i]], code_[i], signs_[i], problem_.alpha());
      balanced &= absolute(imbalances_[i]) <= tolerance;
      correlations[support_[i]] = 0;
    }
    Best<double> worst{tolerance, -1};
    for (Index j = 0; j < problem_.atoms().count; ++j) {
      const double excess = problem_.excess(j, correlations[j]);
      if (excess > worst.value) worst = {excess, j};
    }
    if (balanced && worst.index < 0) return false;
    if (!balanced || !enter(worst.index, correlations[worst.index] > 0 ? 1 : -1, worst.value, job))
      rebalance();
    return true;
  }

  // A Newton step on the active coefficients, which undoes their drift.
  void rebalance() {
    for (Index i = 0; i < size(); ++i)
      weights_[i] = dot(factor_.row(i) + carried_, imbalances_.data(), i + 1);
    const double* direction = factor_.combine(weights_.data(), 1) + carried_;
    move(direction, 1, first_zero(direction, 1, 1));
  }

  // Raises the atom's coefficient, with the others making up for it, until its correlation is down to its
  // bound. Returns false, with nothing changed, if only the active atoms' drift made it seem to exceed that.
  bool enter(Index atom, double sign, double excess, Job& job) {
    for (double coefficient = 0;; job.checkpoint()) {
      const double squared_pivot = orthogonalize(atom);
      const double* direction = &remainder_[carried_];
      const double noise = kRoundingAllowance * kEpsilon<double> * (1 + absolute_sum(direction, size()));
      const bool independent = squared_pivot > noise * noise;
      const Best<double> stop =
          first_zero(direction, sign, independent ? excess / squared_pivot : kInfinity<double>);
      if (stop.value == kInfinity<double>) return coefficient > 0;
      coefficient += stop.value;
      excess = maximum(0.0, excess - stop.value * squared_pivot);
      move(direction, sign, stop);
      if (stop.index >= 0) continue;
      support_[size()] = static_cast<std::int32_t>(atom);
      signs_[size()] = sign;
      code_[size()] = sign * coefficient;
      std::memcpy(factor_.spare(), remainder_.data(), (carried_ + size()) * sizeof(double));
      factor_.append(1 / square_root(squared_pivot), 0, remainder_.data());
      return true;
    }
  }

  // Leaves in remainder_ the atom less its projection, then minus its expansion in the active atoms.
  double orthogonalize(Index atom) {
    double* remainder = remainder_.data();
    std::memset(remainder, 0, (carried_ + size() + kLanes<double>)*sizeof(double));
    problem_.copy_atom(atom, remainder);
    if (problem_.has_ridge()) remainder[problem_.width() + atom] = square_root(problem_.ridge(atom));
    for (int pass = 0; pass < 2; ++pass) {  // The second removes what rounding left of the first.
      for (Index i = 0; i < size(); ++i) weights_[i] = dot(factor_.row(i), remainder, carried_);
      add_scaled(remainder, -1.0, factor_.combine(weights_.data(), 1), carried_ + size());
    }
    return dot(remainder, remainder, carried_);
  }

  // The first coefficient to reach zero along sign · direction, if one does before `limit`.
  Best<double> first_zero(const double* direction, double sign, double limit) const {
    Best<double> first{limit, -1};
    for (Index i = 0; i < size(); ++i) {
      const double rate = -sign * direction[i] * signs_[i];
      const double reach = maximum(0.0, code_[i] * signs_[i]) / rate;
      if (rate > 0 && reach < first.value) first = {reach, i};
    }
    return first;
  }

  void move(const double* direction, double sign, Best<double> stop) {
    for (Index i = 0; i < size(); ++i) {
      code_[i] = signs_[i] * maximum(0.0, signs_[i] * (code_[i] + sign * stop.value * direction[i]));
    }
    if (stop.index < 0) return;
    erase_entry(support_.data(), stop.index, size());
    erase_entry(signs_.data(), stop.index, size());
    erase_entry(code_.data(), stop.index, size());
    factor_.remove(stop.index);
  }

  LassoProblem<double> problem_;
  InverseCholesky<double> factor_;  // Its carried columns hold the orthonormal directions.
  Correlator<double> correlator_;
  Index carried_ = 0;
  Buffer<std::int32_t> support_;
  Buffer<double> code_;
  Buffer<double> signs_;
  Buffer<double> imbalances_;
  Buffer<double> weights_;
  Buffer<double> remainder_;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
