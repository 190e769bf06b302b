// Discrete cosines, as unit rows.
#pragma once

#include "restoration/field.hpp"

namespace fewatoms::detail {

/// An orthonormal basis of the channels: their mean, which is the brightness, and then their differences.
Matrix<double> opponent_colours(Index channels);

/// Waves along the axes of a patch, in one channel at a time, without the flat ones. The first channel, which
/// holds most detail, has more frequencies than a basis needs.
Matrix<float> cosine_atoms(const Point& window, Index channels);

}  // namespace fewatoms::detail
