// Rows that a network can rehearse in place of its training samples, so that it need not keep those.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::bidirectional {

/// Replaces each of `rows` with a blend of itself and its neighbours in its class. The blends have about the
/// neighbours' mean and covariance. `units` are the rows as the first layer sees them, and may be `rows`.
template <class T>
void blend_with_neighbours(MatrixView<T> rows, MatrixView<const T> units, const std::int32_t* labels,
                           Job& job);

}  // namespace fewatoms::detail::bidirectional
