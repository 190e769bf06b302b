// Whether some training images do better with a local layer or whole.
#pragma once

#include <cstdint>
#include <vector>

#include "fewatoms/bidirectional.hpp"
#include "networks/local/layer.hpp"

namespace fewatoms::detail::local {

/// `learned` is from the listed rows of X, which are in random order, and `labels` has one entry per row of
/// X. Small default networks stream half of the images and predict the others, from their features and from
/// their pixels. A promising layer is kept unless it loses, and another only if it wins clearly.
template <class T>
bool layer_helps(const Layer::Learned& learned, const Samples& X, const std::vector<Index>& rows,
                 const std::int32_t* labels, std::uint64_t seed, const Execution& execution);

}  // namespace fewatoms::detail::local
