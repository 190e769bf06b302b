// A picture's noise, as independent parts along some axes of colour.
#pragma once

#include <vector>

#include "restoration/picture.hpp"

namespace fewatoms::detail {

struct Noise {
  /// The root mean square over the picture's channels, in the image's own units.
  double sigma = 0;
  /// Orthonormal rows.
  Matrix<double> axes;
  /// Along each axis, in mapped units: the standard deviation of the white noise that is as strong at low
  /// frequencies.
  std::vector<double> levels;
  /// The mean, over axes and frequencies, of the variance over the squared level. Below 1 for smoothed noise.
  double power = 1;
  /// The mean of that ratio's square.
  double squared_power = 1;

  bool is_negligible() const;
  /// Scales each axis by its level to the `exponent`: −1 evens the noise out, and 1 undoes that.
  Matrix<double> mixing(double exponent) const;
};

/// `sigma` in every channel, in the image's own units.
Noise white_noise(const Picture& picture, double sigma);

/// The picture must not be mixed yet. If its noise grows with brightness, it is first evened out.
Noise measure_noise(Picture& picture, Job& job);

}  // namespace fewatoms::detail
