// Judges the points of a lasso path, whose codes and correlations are given for all atoms.
#pragma once

#include "coding/lasso/problem.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

/// Normalized like the problem.
struct PathPoint {
  double lambda = 0;
  double* code = nullptr;
  double* correlations = nullptr;
};

class PathCheck {
 public:
  explicit PathCheck(const LassoProblem<double>& problem)
      : problem_(problem), weights_(problem.atoms().padded_count), ridges_(problem.atoms().padded_count) {
    for (Index j = 0; j < problem.atoms().count; ++j) {
      weights_[j] = problem.weight(j);
      ridges_[j] = problem.ridge(j);
    }
  }

  bool is_optimal(const PathPoint& knot) const {
    const auto at_knot = [&](double* PathPoint::* values, Index j) { return load(knot.*values + j); };
    return is_within(kKnotAllowance, knot.lambda, at_knot);
  }

  bool is_optimal_halfway(const PathPoint& from, const PathPoint& to) const {
    const auto halfway = [&](double* PathPoint::* values, Index j) {
      return (load(from.*values + j) + load(to.*values + j)) / 2;
    };
    return is_within(kLineAllowance, (from.lambda + to.lambda) / 2, halfway);
  }

 private:
  // In units of eps · (‖x‖ + Σ|yᵢ|‖dᵢ‖). Halving finds a missed knot only approximately, so lines get more
  // room.
  static constexpr double kKnotAllowance = 6 * kRoundingAllowance;
  static constexpr double kLineAllowance = 1e6;

  template <class Read>
  bool is_within(double allowance, double lambda, const Read& read) const {
    const Sides<double> sides(problem_.positive());
    const Sides<double> either(/*positive=*/false);
    Vec<double> mass = {};
    Vec<double> lowest = {};
    Vec<double> worst = {};
    for (Index j = 0, last = problem_.atoms().padded_count; j < last; j += kLanes<double>) {
      const Vec<double> code = read(&PathPoint::code, j);
      const Vec<double> correlations = read(&PathPoint::correlations, j);
      const Vec<double> bounds = lambda * load(&weights_[j]);
      const Vec<double> imbalances = correlations - load(&ridges_[j]) * code - either.flip(bounds, code);
      worst = maximum(worst, code == 0 ? sides.size(correlations) - bounds : magnitude(imbalances));
      lowest = minimum(lowest, code);
      mass += magnitude(code);
    }
    if (problem_.positive() && lane_bits(lowest < 0) != 0) return false;
    const double tolerance = problem_.tolerance(lane_sum(mass));
    return tolerance < kInfinity<double> && lane_max(worst) * kRoundingAllowance <= allowance * tolerance;
  }

  const LassoProblem<double>& problem_;
  Buffer<double> weights_;
  Buffer<double> ridges_;
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
