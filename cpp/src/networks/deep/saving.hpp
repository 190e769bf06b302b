// A deep network's history as a part of its state.
#pragma once

#include "fewatoms/deep.hpp"

namespace fewatoms::detail::deep {

State history_state(const FinetuneHistory& history);
FinetuneHistory history_from_state(const State& state);

}  // namespace fewatoms::detail::deep
