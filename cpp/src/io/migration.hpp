// The states of older files, brought to the present format. Only here are their names known.
#pragma once

#include "fewatoms/state.hpp"

namespace fewatoms::detail {

void upgrade_version_1(State& state);

}  // namespace fewatoms::detail
