// Noise that grows with the brightness, and the curve that makes it even. The variance of counted photons
// grows in proportion (Anscombe; Murtagh, Starck and Bijaoui), and so does the deviation of speckle.
#pragma once

#include <cmath>

#include "runtime/job.hpp"

namespace fewatoms::detail {

/// The variance, or of speckle the deviation, is least + slope · (value − knee), and `least` below the knee.
struct Growth {
  bool is_speckle = false;
  double slope = 0;
  double knee = 0;
  double least = 1;
  /// The root mean square of the noise over the picture, which it has everywhere once it is even.
  double typical = 1;

  /// ∫ typical / deviation, from the knee on.
  double even_out(double value) const {
    if (slope == 0) return value;
    const double above = value - knee;
    if (is_speckle) return typical * (above > 0 ? std::log1p(slope * above / least) / slope : above / least);
    return typical * 2 * above / (std::sqrt(least) + std::sqrt(least + slope * std::fmax(above, 0)));
  }

  /// The mean of the values whose mean is `even` after even_out.
  double mean_for(double even) const {
    if (slope == 0) return even;
    const double deviations = even / typical;
    if (is_speckle) {
      // A logarithm lowers a mean by half the relative variance.
      const double raised = deviations + slope / 2;
      return knee + least * (raised > 0 ? std::expm1(slope * raised) / slope : raised);
    }
    const double bent = std::fmax(deviations, 0);
    const double above = deviations * std::sqrt(least) + slope * bent * bent / 4;
    // A square root lowers a mean by a quarter of a count. That fades with the noise, which cannot be evened
    // out below a count or so.
    const double counts = std::fmax((least + slope * above) / (slope * slope) - kAnscombe, 0);
    return knee + above + slope / 4 * -std::expm1(-1.5 * counts);
  }

  /// The variance, in squared counts, to add so that it is most even where counts are few.
  static constexpr double kAnscombe = 0.375;
};

/// From patches of one channel with this range, in random order. The slope is zero unless it is clearly not.
Growth measure_growth(MatrixView<const float> patches, float lowest, float highest, Job& job);

}  // namespace fewatoms::detail
