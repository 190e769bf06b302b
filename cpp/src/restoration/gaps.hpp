// Stand-ins for pixels without data, so that patches beside them can be denoised.
#pragma once

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

/// Replaces each NaN by its mirror image across the nearest data in its line or column, which continues both
/// the scene and its noise. A plane without data becomes zero. `plane` is contiguous.
void fill_gaps(MatrixView<float> plane);

}  // namespace fewatoms::detail
