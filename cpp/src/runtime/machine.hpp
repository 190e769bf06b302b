// What the operating system lets this process use.
#pragma once

namespace fewatoms::detail {

/// The cgroup's processor quota, rounded up; INT_MAX without one.
int processor_quota();

/// Bytes: the least of physical memory, the cgroup's limit and the address-space limit.
double memory_limit();

/// Throws std::length_error if `what` could never fit. Sizes are doubles so that products cannot overflow.
void require_memory(double bytes, const char* what);

}  // namespace fewatoms::detail
