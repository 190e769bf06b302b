// Feeding samples to the rules: passes over a data set, and streams.
#pragma once

#include "networks/bidirectional/network.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
Network<T> fit_network(const Samples& X, const Labels& y, BidirectionalOptions options, Job& job);

/// Either learns all of X or, if it throws, leaves `network` as it was.
template <class T>
void continue_stream(Network<T>& network, const Samples& X, const Labels& y, const Execution& execution);

/// Refuses labels outside [0, y.n_classes).
void require_valid_labels(const Labels& y);

}  // namespace fewatoms::detail::bidirectional
