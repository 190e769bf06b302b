// Filling in what is missing from a signal, an image or a volume, from the rest of it.
#pragma once

#include "fewatoms/denoise.hpp"

namespace fewatoms {

/// `known` has the image's rows, with a value for each pixel or for each of the image's values: nonzero where
/// it was observed. Those are copied. The others are ignored and may be NaN, and their replacements stay
/// within each channel's range. `result` and Pixel are as for denoise.
template <class Pixel>
void inpaint(const Samples& image, const ImageLayout& layout, const Samples& known, MatrixView<Pixel> result,
             const Execution& execution = {});

}  // namespace fewatoms
