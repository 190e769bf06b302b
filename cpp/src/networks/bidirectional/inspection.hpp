// Looking inside a network, under either rule. The methods of BidirectionalNetwork say what each gives.
#pragma once

#include "networks/bidirectional/network.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
const Layer<T>& layer_of(const Network<T>& network, Index layer) {
  require(layer >= 0 && layer < network.n_layers(), "layer must be from 0 to ", network.n_layers() - 1,
          ", got ", layer);
  return network.layer(layer);
}

template <class T>
MapErrors errors_of(const Network<T>& network, const Samples& X, Job& job);
template <class T>
Matrix<T> imagined(const Network<T>& network, const Labels& y, Random random, Job& job);
template <class T>
Matrix<T> weights_of(const Network<T>& network, Index layer);
template <class T>
CellSummary summary_of(const Network<T>& network, Index layer);

}  // namespace fewatoms::detail::bidirectional
