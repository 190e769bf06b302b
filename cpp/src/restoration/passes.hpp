// The two passes of denoising. The picture is mixed so that its noise has a level of 1 in every channel.
#pragma once

#include "restoration/bands.hpp"
#include "restoration/noise.hpp"
#include "restoration/picture.hpp"

namespace fewatoms::detail {

/// Learns a dictionary at once, and codes the patches as the pass proceeds.
Estimator coding_pass(const Picture& picture, Index side, Index stride, const Noise& noise, Job& job);

/// Filters groups of patches that look alike in `guide`, whose lines must be final before they are needed.
Estimator grouping_pass(const Picture& picture, Index side, const Estimator& guide, Job& job);

}  // namespace fewatoms::detail
