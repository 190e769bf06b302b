// When a code found in float64 may be returned in a narrower type. Vector code uses this too, so it is
// inlined.
#pragma once

namespace fewatoms::detail {

/// Whether the coefficients neither cancel much nor owe their existence to the input's rounding to `epsilon`.
/// Their magnitudes sum to `mass`, and the smallest is `least`.
[[gnu::always_inline]] inline bool survives_rounding(double epsilon, double norm, double mass, double least) {
  constexpr double kFullFitMass = 64;  // What a fit by as many atoms as features may need, times ‖x‖.
  return mass <= kFullFitMass * norm && least > epsilon * (norm + mass);
}

}  // namespace fewatoms::detail
