// The parts of the model files' fuzzer.
#pragma once

#include <cstddef>
#include <cstdint>

#include "fewatoms/state.hpp"
#include "runtime/random.hpp"

/// libFuzzer's own mutation of bytes, which knows the values that the code under test compares with.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace fewatoms::fuzz {

/// Changes one entry, or one size in all entries, so that the state can still be written.
void mutate(State& state, detail::Random& random);

/// Offers the state to every model. One that accepts it is run, trained further and taken apart again.
void restore_and_use(const State& state);

}  // namespace fewatoms::fuzz
