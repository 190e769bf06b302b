// The lasso's path among a handful of atoms, for one signal in each lane, with no branch on any one of them.
//
// Each lane keeps its whole Gram matrix, swept on its active atoms (Goodnight, 1979). That leaves minus the
// inverse among those, and the other atoms' inner products less their projections. Entering and leaving are
// then the same update of rank one, so lanes that do different things still run the same instructions.
#pragma once

#include "coding/lasso/kernels.hpp"
#include "simd/scans.simd.hpp"

namespace fewatoms::detail {
inline namespace FEWATOMS_LEVEL_NAMESPACE {

using Lanes = Vec<double>;
using LaneFlags = Vec<std::int64_t>;

/// Where a symmetric matrix keeps entry (i, j), for j up to i.
constexpr Index triangle_place(Index i, Index j) { return i * (i + 1) / 2 + j; }
constexpr Index kLaneTriangle = triangle_place(kMaxLaneAtoms, 0);

/// Minimize ½ yᵀ gram y − correlations · y + Σ limits[j] |yⱼ|.
struct LaneProblem {
  Index count = 0;
  bool positive = false;
  Lanes norm;  ///< Of the signal.
  Lanes gram[kLaneTriangle];
  Lanes correlations[kMaxLaneAtoms];
  Lanes limits[kMaxLaneAtoms];   ///< Infinite for an atom that may not be used.
  Lanes weights[kMaxLaneAtoms];  ///< Positive. The path starts with the limits raised by a multiple of these.
};

class LanePath {
 public:
  /// Returns the lanes whose code() meets the optimality conditions, within rounding to `epsilon`.
  LaneFlags solve(const LaneProblem& problem, double epsilon) {
    count_ = problem.count;
    for (Index place = 0; place < triangle_place(count_, 0); ++place) swept_[place] = problem.gram[place];
    for (Index j = 0; j < count_; ++j) {
      ends_[j] = problem.correlations[j];
      limits_[j] = problem.limits[j];
      weights_[j] = problem.weights[j];
      slopes_[j] = signs_[j] = Lanes{};
    }
    const double unit = kRoundingAllowance * epsilon;
    // A lane that ties have made cycle fails the check.
    for (Index steps = 0; steps < 4 * count_ + 8 && step(problem, unit / 2 * problem.norm);) ++steps;

    // One step of refinement undoes what the updates have lost.
    for (Index j = 0; j < count_; ++j) ends_[j] = signs_[j] != 0 ? ends_[j] : Lanes{};
    Lanes excesses[kMaxLaneAtoms];
    Lanes changes[kMaxLaneAtoms];
    find_excesses(problem, excesses);
    for (Index j = 0; j < count_; ++j) excesses[j] = signs_[j] != 0 ? signs_[j] * excesses[j] : Lanes{};
    multiply_symmetric(swept_, excesses, changes);
    mass_ = Lanes{};
    for (Index j = 0; j < count_; ++j) {
      ends_[j] = signs_[j] * (ends_[j] - changes[j]) > 0 ? ends_[j] - changes[j] : Lanes{};
      signs_[j] = ends_[j] != 0 ? signs_[j] : Lanes{};
      mass_ += magnitude(ends_[j]);
    }

    find_excesses(problem, excesses);
    const Lanes tolerance = unit * (problem.norm + mass_);
    LaneFlags optimal = tolerance < kInfinity<double>;
    for (Index j = 0; j < count_; ++j)
      optimal &= (signs_[j] != 0 ? magnitude(excesses[j]) : excesses[j]) <= tolerance;
    return optimal;
  }

  Lanes* code() { return ends_; }
  /// The sum of the coefficients' magnitudes.
  Lanes mass() const { return mass_; }

 private:
  // An atom is dependent on the active ones unless its squared pivot is this many times its rounding error.
  static constexpr double kPivotMargin = 16;

  // In each lane, lets the next atom enter or leave. Returns false once no lane has one.
  bool step(const LaneProblem& problem, Lanes slack) {
    const Sides<double> sides(problem.positive);
    Lanes earliest = {};
    Lanes side = {};
    LaneFlags chosen = {};
    for (Index j = 0; j < count_; ++j) {
      const LaneFlags active = signs_[j] != 0;
      const Lanes towards = active ? -signs_[j] : sides.flip(broadcast(1.0), ends_[j]);
      const Lanes overshoot = towards * ends_[j] - limits_[j];
      const Lanes rate =
          maximum(weights_[j] - towards * slopes_[j], broadcast(kEpsilon<double> * kEpsilon<double>));
      const Lanes time = overshoot > (active ? Lanes{} : slack) ? overshoot / rate : Lanes{};
      chosen = time > earliest ? broadcast<std::int64_t>(j) : chosen;
      side = time > earliest ? towards : side;
      earliest = maximum(time, earliest);
    }
    if (lane_bits(earliest > 0) == 0) return false;
    sweep(problem, earliest > 0, chosen, side);
    return true;
  }

  // `side` is the sign of the chosen atom's value at the end of the path.
  void sweep(const LaneProblem& problem, LaneFlags moving, LaneFlags chosen, Lanes side) {
    const auto of_chosen = [&](const Lanes* values) {
      return generate<double>([&](int lane) { return values[chosen[lane]][lane]; });
    };
    const std::uint8_t* places[kLanes<double>];
    unroll<kLanes<double>>([&](auto lane) { places[lane] = kPlaces.of[chosen[+lane]]; });
    Lanes column[kMaxLaneAtoms];
    Lanes squares = {};
    for (Index j = 0; j < count_; ++j) {
      column[j] = generate<double>([&](int lane) { return swept_[places[lane][j]][lane]; });
      squares += signs_[j] != 0 ? column[j] * column[j] : Lanes{};
    }
    const LaneFlags enters = of_chosen(signs_) == 0;
    const Lanes pivot = of_chosen(column);
    // If a dependent atom really must enter, the check says so.
    const LaneFlags barred = moving & enters & ~(pivot > kPivotMargin * kEpsilon<double> * (1 + squares));
    const Lanes inverse = (moving & ~barred) != 0 ? 1 / pivot : Lanes{};

    const Lanes limit = (moving != 0) ? of_chosen(problem.limits) : Lanes{};
    const Lanes weight = of_chosen(problem.weights);
    const Lanes end_change = (of_chosen(ends_) - (enters ? side * limit : Lanes{})) * inverse;
    const Lanes slope_change = (of_chosen(slopes_) - (enters ? side * weight : Lanes{})) * inverse;
    const Lanes own_end = enters ? end_change : -side * limit - end_change;
    const Lanes own_slope = enters ? slope_change : -side * weight - slope_change;
    const Lanes own_limit = barred ? broadcast(kInfinity<double>) : enters ? Lanes{} : limit;
    const Lanes own_entry = enters ? pivot - 1 : pivot + 1;

    Lanes* row = swept_;
    for (Index i = 0; i < count_; row += ++i) {
      const LaneFlags is_chosen = moving & (chosen == i);
      const LaneFlags own = is_chosen & ~barred;
      ends_[i] = own ? own_end : ends_[i] - column[i] * end_change;
      slopes_[i] = own ? own_slope : slopes_[i] - column[i] * slope_change;
      signs_[i] = own ? (enters ? side : Lanes{}) : signs_[i];
      weights_[i] = own ? (enters ? Lanes{} : weight) : weights_[i];
      limits_[i] = is_chosen ? own_limit : limits_[i];
      column[i] = own ? own_entry : column[i];  // Then the update below is right in its row and column too.
      const Lanes factor = column[i] * inverse;
      for (Index j = 0; j < i; ++j) row[j] -= factor * column[j];
      row[i] = own ? -inverse : row[i] - factor * column[i];
    }
  }

  // How far past its limit each correlation with the residual is, on the side of an active atom's sign.
  void find_excesses(const LaneProblem& problem, Lanes* excesses) const {
    const Sides<double> sides(problem.positive);
    multiply_symmetric(problem.gram, ends_, excesses);
    for (Index j = 0; j < count_; ++j) {
      const Lanes correlation = problem.correlations[j] - excesses[j];
      excesses[j] = (signs_[j] != 0 ? signs_[j] * correlation : sides.size(correlation)) - problem.limits[j];
    }
  }

  void multiply_symmetric(const Lanes* matrix, const Lanes* values, Lanes* products) const {
    for (Index i = 0; i < count_; matrix += ++i) {
      Lanes sum = matrix[i] * values[i];
      for (Index j = 0; j < i; ++j) {
        sum += matrix[j] * values[j];
        products[j] += matrix[j] * values[i];
      }
      products[i] = sum;
    }
  }

  struct Places {
    std::uint8_t of[kMaxLaneAtoms][kMaxLaneAtoms];
  };
  static_assert(kLaneTriangle <= 256);
  static constexpr Places kPlaces = [] {
    Places places{};
    for (Index i = 0; i < kMaxLaneAtoms; ++i) {
      for (Index j = 0; j <= i; ++j)
        places.of[i][j] = places.of[j][i] = static_cast<std::uint8_t>(triangle_place(i, j));
    }
    return places;
  }();

  Index count_ = 0;
  Lanes mass_;
  Lanes swept_[kLaneTriangle];

  // Per atom. Its value is its coefficient if it is active, and otherwise its correlation. Along the path
  // that is end + time · slope, with the time falling to zero.
  Lanes ends_[kMaxLaneAtoms];
  Lanes slopes_[kMaxLaneAtoms];
  Lanes signs_[kMaxLaneAtoms];  // Zero unless it is active.
  // The next event comes when the value reaches limit + time · weight, which for an active atom is zero.
  Lanes limits_[kMaxLaneAtoms];
  Lanes weights_[kMaxLaneAtoms];
};

}  // namespace FEWATOMS_LEVEL_NAMESPACE
}  // namespace fewatoms::detail
