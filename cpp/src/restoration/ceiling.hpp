// Noise is everywhere in the plane of place and frequency, so the quiet parts of that plane bound it. Patches
// of one size miss them: a sweep or a chord fills all their axes, and so does small print.
#pragma once

#include <vector>

#include "restoration/picture.hpp"
#include "restoration/sheet.hpp"
#include "restoration/spectrum.hpp"

namespace fewatoms::detail {

/// Where the quiet parts have no room for the noise of a spectrum, puts the white noise that they hold in its
/// place. The spectra are those of `patches` along `axes` of colour. The picture must not be mixed.
void keep_under_ceiling(std::vector<Spectrum>& spectra, const Matrix<double>& axes, const Picture& picture,
                        const Matrix<float>& patches, const Sheet& sheet, Job& job);

}  // namespace fewatoms::detail
