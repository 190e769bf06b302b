// What follows from the options of a whitening.
#pragma once

#include <cmath>

#include "fewatoms/whitening.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {

inline void validate(const WhiteningOptions& options) {
  require(options.method <= WhiteningMethod::kPca, "method is not a whitening method");
  require(options.n_components.value_or(1) > 0, "n_components must be at least 1, got ",
          options.n_components.value_or(1));
  require(options.regularization >= 0 && std::isfinite(options.regularization),
          "regularization must be finite and not negative, got ", options.regularization);
  require(options.power >= 0 && options.power <= 1, "power must be from 0 to 1, got ", options.power);
}

inline Index count_components(const WhiteningOptions& options, Index n_features) {
  const Index count = options.n_components.value_or(n_features);
  require(count <= n_features, "n_components is ", count, ", but X has only ", n_features, " feature(s)");
  return count;
}

// Regularization bounds the scales, and a rotation has none, so neither can blow rounding up.
inline bool is_bounded(const WhiteningOptions& options) {
  return options.regularization > 0 || options.power == 0;
}

}  // namespace fewatoms::detail
