// Least squares on the simplex, as a nonnegative problem without a constraint. Vector code uses this too, so
// every function is inlined. A Value is a double, or a vector of them.
//
// Where y sums to one, x − yD is −Σ yⱼ(dⱼ − x). Give each of those differences one more coordinate h, and fit
// (0, h) by a nonnegative mix u of them. Whatever its sum, u does best in the proportions of the best y, so
// y = u / Σu exactly. With h above the distance to some atom, Σu is at least a half.
#pragma once

#include "coding/tile.hpp"

namespace fewatoms::detail {

/// An atom's length as given.
[[gnu::always_inline]] inline double length_from(double inverse) { return inverse > 0 ? 1 / inverse : 0; }

/// h, given the length of the shortest atom that the signal may use. All else is in units of it.
template <class T>
[[gnu::always_inline]] inline double lift_height(const Atoms<T>& atoms, const Signal<T>& signal,
                                                 double shortest) {
  const double reach = signal.norm * signal.scale + shortest;
  if (reach > 0) return reach;
  // A zero signal and a zero atom: even the shortest other atom must not pass for that one.
  double inverse = 1 / atoms.longest;
  for (Index j = 0; j < atoms.count; ++j)
    inverse = signal.inverse_length(atoms, j) > inverse ? signal.inverse_length(atoms, j) : inverse;
  return 1 / inverse;
}

/// The factor that leaves a lifted atom no longer than one. A smaller one would widen the tolerance.
template <class Value>
[[gnu::always_inline]] inline Value lift_shrink(Value length) {
  return 1 / (length + 1.5);
}

/// The lifted atom (d − x, 1) · shrink, with no need of d itself. All zeros for one that may not be used.
template <class Value>
struct LiftedAtom {
  Value shrink;   ///< Also its correlation with the lifted signal.
  Value length;   ///< ‖d‖ · shrink
  Value overlap;  ///< ⟨d, x⟩ · shrink

  /// From ‖d‖, and the correlation of x with the unit atom.
  [[gnu::always_inline]] static LiftedAtom of(Value length, Value correlation) {
    const Value shrink = lift_shrink(length);
    return {shrink, length * shrink, length * shrink * correlation};
  }

  /// The inner product, given the unit atoms' `cosine`, and ‖x‖² + 1.
  [[gnu::always_inline]] Value dot(const LiftedAtom& other, double cosine, Value lifted_square) const {
    return length * other.length * cosine - (overlap * other.shrink + other.overlap * shrink) +
           lifted_square * shrink * other.shrink;
  }
};

}  // namespace fewatoms::detail
