// Removing Gaussian noise from an image, with a dictionary learned from the image itself.
// An image has one row per line, of width · channels values with the channels of a pixel side by side.
#pragma once

#include <optional>

#include "fewatoms/execution.hpp"
#include "fewatoms/state.hpp"
#include "fewatoms/views.hpp"

namespace fewatoms {

struct DenoiseOptions {
  /// The standard deviation of white noise in every channel, in the image's own units. By default the noise
  /// is measured, for each axis of colour and from coarse detail to fine.
  std::optional<double> sigma;
  /// The side of a patch. By default 8 for one channel and 6 for several.
  std::optional<Index> patch_size;
  /// The step between the patches that are coded.
  Index stride = 2;
  /// Whether a second pass filters groups of similar patches, guided by the result of sparse coding.
  bool refine = true;

  static DenoiseOptions from_state(const State& state);
};

/// The standard deviation of the noise, as a root mean square over the channels that are not blank.
double estimate_noise(const Samples& image, Index channels, const Execution& execution = {});

/// `result` has the image's shape, must not overlap it, and stays within each channel's range. Blank
/// channels and values that stand for no data, such as −9999, are copied. Pixel is std::uint8_t,
/// std::uint16_t, float or double. Returns the sigma that was given or estimated.
template <class Pixel>
double denoise(const Samples& image, Index channels, const DenoiseOptions& options, MatrixView<Pixel> result,
               const Execution& execution = {});

}  // namespace fewatoms
