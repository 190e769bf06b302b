// Discrete cosines, as unit rows.
#pragma once

#include "fewatoms/patches.hpp"

namespace fewatoms::detail {

/// `count` waves of evenly spaced frequencies, the first flat and the others of mean zero. With count = size
/// they are an orthonormal basis.
Matrix<float> cosines(Index count, Index size);

/// Waves across the channels, lines and columns of a patch. Without `overcomplete` they are an orthonormal
/// basis. With it the flat ones are left out, and brightness, which holds most detail, has twice the
/// frequencies.
Matrix<float> cosine_atoms(const PatchGrid& grid, Index channels, bool overcomplete);

}  // namespace fewatoms::detail
