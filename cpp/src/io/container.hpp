// A State as a sequence of bytes: the header's length, the header, the tensors and a checksum.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "fewatoms/state.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// Each moves exactly `size` bytes, or throws.
using Sink = std::function<void(const char* data, std::size_t size)>;
using Source = std::function<void(char* data, std::size_t size)>;

void write_container(const State& state, const Sink& sink, Job& job);

/// Reads `size` bytes. Throws std::invalid_argument with a reason that completes "the file ...".
State read_container(const Source& source, std::uint64_t size, Job& job);

}  // namespace fewatoms::detail
