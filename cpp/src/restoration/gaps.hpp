// Stand-ins for pixels without data, so that patches beside them can be denoised.
#pragma once

#include "restoration/field.hpp"

namespace fewatoms::detail {

/// Replaces each NaN by its mirror image across the nearest data along an axis, which continues both the
/// scene and its noise. A plane without data becomes zero.
void fill_gaps(Field& field);

}  // namespace fewatoms::detail
