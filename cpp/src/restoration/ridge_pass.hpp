// Each patch becomes a mix of the patches that look like it, with weights from a ridge regression on a first
// estimate (NL-Ridge, by Herbreteau and Kervrann).
#pragma once

#include "restoration/field.hpp"
#include "restoration/stacks.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

struct Stacking {
  Index side;    ///< Of a patch.
  Index stride;  ///< Between the patches that get a stack.
  Index count;   ///< Patches in a stack.
  Index reach;   ///< How far away they may lie.
};

/// Only damaged patches get a stack, and they prefer whole ones in it.
struct Damage {
  const float* counts = nullptr;  ///< A plane with the damaged pixels of each patch, at its corner.
  float penalty = 0;              ///< What each of those adds to a squared distance.
};

/// In each stack, the colour that varies most has weights of its own, and the others share theirs.
Field ridge_pass(const Field& noisy, const Field& guide, const Stacking& stacking, const Ridge& ridge,
                 Job& job, const Damage& damage = {});

}  // namespace fewatoms::detail
