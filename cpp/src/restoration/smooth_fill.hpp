// The smoothest values for the gaps of a field, at any size of gap.
#pragma once

#include "restoration/field.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// The mean of the data in each cube of `side` pixels, or NaN if it has none.
Field shrink(const Field& field, Index side);

/// Replaces each NaN as a thin plate under tension would. A plane without data stays NaN.
void fill_smoothly(Field& field, Job& job);

/// Likewise as a membrane would, which carries no slope into a gap. It is quicker, and less exact.
void fill_tautly(Field& field, Job& job);

}  // namespace fewatoms::detail
