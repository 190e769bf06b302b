// The two passes of denoising. `level` is the noise's standard deviation, in the picture's mapped units.
#pragma once

#include "models/denoising/bands.hpp"
#include "models/denoising/picture.hpp"

namespace fewatoms::detail {

/// Learns a dictionary at once, and codes the patches as the pass proceeds.
Pass coding_pass(const Picture& picture, Index side, Index stride, double level, Job& job);

/// Filters groups of patches that look alike in `guide`, whose lines must be final before they are needed.
Pass grouping_pass(const Picture& picture, Index side, double level, const Pass& guide, Job& job);

}  // namespace fewatoms::detail
