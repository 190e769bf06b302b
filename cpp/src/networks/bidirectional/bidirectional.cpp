// The public class, and the views of a network that need no samples.
#include "fewatoms/bidirectional.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "networks/bidirectional/inference.hpp"
#include "networks/bidirectional/training.hpp"
#include "runtime/check.hpp"
#include "runtime/machine.hpp"
#include "runtime/random.hpp"

namespace fewatoms {

using detail::Cell;
using detail::Job;
using detail::require;
namespace parts = detail::bidirectional;

namespace {

template <class T>
const parts::Layer<T>& layer_of(const parts::Network<T>& network, Index layer) {
  require(layer >= 0 && layer < network.n_layers(), "layer must be from 0 to ", network.n_layers() - 1,
          ", got ", layer);
  return network.layers[layer];
}

template <class V>
Matrix<V> table_by_cell(Index n_cells, Index n_columns) {
  detail::require_memory(static_cast<double>(n_cells) * static_cast<double>(n_columns) * sizeof(V),
                         "a table of all cells and classes");
  return {n_cells, n_columns};
}

// A cell below `count`, drawn in proportion to weight(cell); −1 if none has any.
template <class Weight>
Index draw(Index count, detail::Random& random, const Weight& weight) {
  double total = 0;
  for (Index cell = 0; cell < count; ++cell) total += weight(cell);
  double remaining = total * random.uniform();
  Index drawn = -1;
  for (Index cell = 0; cell < count && remaining >= 0; ++cell) {
    if (weight(cell) > 0) drawn = cell;
    remaining -= weight(cell);
  }
  return drawn;
}

// A first-layer cell, reached from `label` by one random step per layer.
template <class T>
Index descend(const parts::Network<T>& network, Cell label, detail::Random& random) {
  const parts::Layer<T>& top = network.layers.back();
  Index cell = draw(top.bottom_up.used(), random, [&](Index i) -> double {
    if (network.contrastive()) return top.owners[i] == label ? static_cast<double>(top.wins(label, i)) : 0;
    // The top-down weight favours pure cells, and the count favours typical ones.
    const double weight = std::max<T>(top.top_down(label, i), 0);
    return weight * weight * static_cast<double>(top.updates(label, i));
  });
  require(cell >= 0, "y asks for a class that no cell has learned");
  for (Index depth = network.n_layers() - 1; depth > 0; --depth) {
    const parts::Layer<T>& below = network.layers[depth - 1];
    const T* weights = network.layers[depth].bottom_up.row(cell);
    const auto link = [&](Index i) -> double { return weights[i] > 0 ? weights[i] * weights[i] : 0; };
    // The label stays active, and favours the cells that have won it.
    cell = draw(below.bottom_up.used(), random,
                [&](Index i) { return link(i) * static_cast<double>(below.wins(label, i)); });
    if (cell < 0) cell = std::max<Index>(draw(below.bottom_up.used(), random, link), 0);
  }
  return cell;
}

}  // namespace

template <class T>
BidirectionalNetwork<T>::BidirectionalNetwork(Network network)
    : network_(std::make_unique<Network>(std::move(network))) {}

template <class T>
BidirectionalNetwork<T>::BidirectionalNetwork(Index n_features, const BidirectionalOptions& options)
    : BidirectionalNetwork(Network(n_features, options)) {
  const Execution one_thread{1, nullptr};
  Job job(one_thread);
  network_->reset_layers(grids(), job);
}

template <class T>
BidirectionalNetwork<T>::BidirectionalNetwork(const BidirectionalNetwork& other)
    : network_(std::make_unique<Network>(*other.network_)) {}
template <class T>
BidirectionalNetwork<T>::BidirectionalNetwork(BidirectionalNetwork&&) noexcept = default;
template <class T>
BidirectionalNetwork<T>& BidirectionalNetwork<T>::operator=(BidirectionalNetwork&&) noexcept = default;
template <class T>
BidirectionalNetwork<T>::~BidirectionalNetwork() = default;

template <class T>
BidirectionalNetwork<T> BidirectionalNetwork<T>::fit(const Samples& X, const Labels& y,
                                                     const BidirectionalOptions& options,
                                                     const Execution& execution) {
  Job job(execution);
  return BidirectionalNetwork(parts::fit_network<T>(X, y, options, job));
}

template <class T>
void BidirectionalNetwork<T>::partial_fit(const Samples& X, const Labels& y, const Execution& execution) {
  parts::continue_stream(*network_, X, y, execution);
}

template <class T>
Matrix<T> BidirectionalNetwork<T>::predict_proba(const Samples& X, const Execution& execution) const {
  Job job(execution);
  return parts::Inference<T>(*network_, X, job).probabilities();
}

template <class T>
std::vector<std::int32_t> BidirectionalNetwork<T>::predict(const Samples& X,
                                                           const Execution& execution) const {
  Job job(execution);
  return parts::Inference<T>(*network_, X, job).labels();
}

template <class T>
Winners<T> BidirectionalNetwork<T>::winners(const Samples& X, Index count, Index layer,
                                            const Execution& execution) const {
  layer_of(*network_, layer);
  Job job(execution);
  return parts::Inference<T>(*network_, X, job).winners(count, layer);
}

template <class T>
SparseCodes<T> BidirectionalNetwork<T>::encode(const Samples& X, const Execution& execution) const {
  Job job(execution);
  return parts::Inference<T>(*network_, X, job).codes();
}

template <class T>
MapErrors BidirectionalNetwork<T>::errors(const Samples& X, const Execution& execution) const {
  Job job(execution);
  return parts::Inference<T>(*network_, X, job).errors();
}

template <class T>
Matrix<T> BidirectionalNetwork<T>::imagine(const Labels& y, std::uint64_t seed,
                                           const Execution& execution) const {
  parts::require_valid_labels({y.values, y.size, n_classes()});
  detail::require_memory(static_cast<double>(y.size) * static_cast<double>(n_features()) * sizeof(T),
                         "the samples for y");
  Job job(execution);
  detail::Random random{seed};
  const detail::CellWeights<T>& first = network_->layers[0].bottom_up;
  Matrix<T> samples(y.size, n_features());
  for (Index i = 0; i < y.size; ++i) {
    network_->input_map.from_unit(first.row(descend(*network_, y.values[i], random)), first.width(),
                                  samples.row(i));
    job.checkpoint();
  }
  return samples;
}

template <class T>
Matrix<T> BidirectionalNetwork<T>::weights(Index layer) const {
  const parts::Layer<T>& cells = layer_of(*network_, layer);
  const Index width = cells.bottom_up.width();
  Matrix<T> result(cells.grid.cells(), layer == 0 ? n_features() : width);
  for (Index cell = 0; cell < cells.bottom_up.used(); ++cell) {
    const T* source = cells.bottom_up.row(cell);
    T* target = result.row(cells.sites[cell]);
    if (layer == 0) {
      network_->input_map.from_unit(source, width, target);
    } else {
      for (Index j = 0; j < width; ++j) target[network_->layers[layer - 1].sites[j]] = source[j];
    }
  }
  return result;
}

template <class T>
Matrix<T> BidirectionalNetwork<T>::top_down_weights(Index layer) const {
  const parts::Layer<T>& cells = layer_of(*network_, layer);
  Matrix<T> result =
      table_by_cell<T>(cells.grid.cells(), network_->contrastive() ? n_classes() : cells.top_down.rows);
  for (Index cell = 0; cell < cells.bottom_up.used(); ++cell) {
    if (network_->contrastive()) result(cells.sites[cell], cells.owners[cell]) = 1;
    for (Index j = 0; j < cells.top_down.rows; ++j) result(cell, j) = cells.top_down(j, cell);
  }
  return result;
}

template <class T>
CellSummary BidirectionalNetwork<T>::summary(Index layer) const {
  const parts::Layer<T>& cells = layer_of(*network_, layer);
  const Index n_labels = n_classes();
  const Index size = cells.grid.cells();
  CellSummary summary{std::vector<std::int64_t>(size), std::vector<std::int32_t>(size, -1),
                      table_by_cell<double>(size, n_labels), std::vector<double>(size)};
  for (Index cell = 0; cell < cells.bottom_up.used(); ++cell) {
    const Cell site = cells.sites[cell];
    summary.updates[site] = cells.ages[cell];
    double* shares = summary.class_probabilities.row(site);
    for (Index label = 0; label < n_labels; ++label)
      shares[label] =
          static_cast<double>(network_->contrastive() ? cells.wins(label, cell) : cells.updates(label, cell));
    const double total = std::accumulate(shares, shares + n_labels, 0.0);
    if (total == 0) continue;
    for (Index label = 0; label < n_labels; ++label) {
      shares[label] /= total;
      if (shares[label] > 0) summary.entropies[site] -= shares[label] * std::log(shares[label]);
    }
    summary.classes[site] = network_->contrastive()
                                ? cells.owners[cell]
                                : static_cast<Cell>(std::max_element(shares, shares + n_labels) - shares);
  }
  return summary;
}

template <class T>
std::vector<Grid> BidirectionalNetwork<T>::grids() const {
  return network_->pretraining ? network_->options.pretrain_grids : network_->options.grids;
}

template <class T>
Index BidirectionalNetwork<T>::n_features() const {
  return network_->n_features;
}

template <class T>
Index BidirectionalNetwork<T>::n_classes() const {
  return network_->n_classes();
}

template <class T>
std::int64_t BidirectionalNetwork<T>::n_samples_seen() const {
  return network_->n_seen;
}

template <class T>
State BidirectionalNetwork<T>::state() const {
  return network_->state();
}

template <class T>
BidirectionalNetwork<T> BidirectionalNetwork<T>::from_state(const State& state) {
  const Execution one_thread{1, nullptr};
  Job job(one_thread);
  return BidirectionalNetwork(Network::from_state(state, job));
}

template class BidirectionalNetwork<float>;
template class BidirectionalNetwork<double>;

}  // namespace fewatoms
