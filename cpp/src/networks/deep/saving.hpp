// A deep network's options and history as parts of its state.
#pragma once

#include "fewatoms/deep.hpp"

namespace fewatoms::detail::deep {

State options_state(const DeepOptions& options);
DeepOptions options_from_state(const State& state);

State history_state(const FinetuneHistory& history);
FinetuneHistory history_from_state(const State& state);

}  // namespace fewatoms::detail::deep
