// Removing noise from a signal, an image or a volume, with a dictionary learned from the data itself.
#pragma once

#include <optional>

#include "fewatoms/execution.hpp"
#include "fewatoms/state.hpp"
#include "fewatoms/views.hpp"

namespace fewatoms {

/// An image has one row per line, of width · channels values with the channels of a pixel side by side. A
/// signal is one such row, and a volume has the lines of its slices one after another.
struct ImageLayout {
  Index channels;
  Index slices;

  ImageLayout(Index channels, Index slices = 1) : channels(channels), slices(slices) {}
};

struct DenoiseOptions {
  /// The standard deviation of white noise in every channel, in the image's own units. By default the noise
  /// is measured, for each axis of colour and from coarse detail to fine, and may grow with brightness.
  std::optional<double> sigma;
  /// The side of a patch. By default 8 in an image, 48 in a signal and 4 in a volume; 6, 32 and 4 with
  /// several channels.
  std::optional<Index> patch_size;
  /// The step between the patches that are coded.
  Index stride = 2;
  /// Whether ridge regressions among like patches follow, guided by the result of sparse coding.
  bool refine = true;

  static DenoiseOptions from_state(const State& state);
};

/// The standard deviation of the noise, as a root mean square over the channels that are not blank.
double estimate_noise(const Samples& image, const ImageLayout& layout, const Execution& execution = {});

/// `result` has the image's shape, must not overlap it, and stays within each channel's range. Blank
/// channels and values that stand for no data, such as NaN or −9999, are copied. Pixel is std::uint8_t,
/// std::uint16_t, float or double. Returns the sigma that was given or estimated.
template <class Pixel>
double denoise(const Samples& image, const ImageLayout& layout, const DenoiseOptions& options,
               MatrixView<Pixel> result, const Execution& execution = {});

}  // namespace fewatoms
