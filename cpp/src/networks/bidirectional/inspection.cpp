#include "networks/bidirectional/inspection.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "networks/bidirectional/ascent.hpp"
#include "networks/bidirectional/grid.hpp"

namespace fewatoms::detail::bidirectional {
namespace {

// A cell below `count`, drawn in proportion to weight(cell); −1 if none has any.
template <class Weight>
Index draw(Index count, Random& random, const Weight& weight) {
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
Index descend(const Network<T>& network, Cell label, Random& random) {
  Index cell = draw(network.layer(network.n_layers() - 1).bottom_up.used(), random,
                    [&](Index i) { return network.affinity(label, i); });
  require(cell >= 0, "y asks for a class that no cell has learned");
  for (Index depth = network.n_layers() - 1; depth > 0; --depth) {
    const Layer<T>& below = network.layer(depth - 1);
    const T* weights = network.layer(depth).bottom_up.row(cell);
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
MapErrors errors_of(const Network<T>& network, const Samples& X, Job& job) {
  const Layer<T>& layer = network.layer(0);
  std::vector<std::optional<MapErrors>> per_row(X.rows);
  for_each_match(network, X, 2, 0, job, [&](Index row, const Matches<T>& matches, Input<T> input) {
    if (input.length == 0) return;
    const Index steps =
        steps_between(layer.grid, layer.sites[matches[0].cell], layer.sites[matches.back().cell]);
    per_row[row] = {std::sqrt(squared_distance(layer.bottom_up, matches[0].cell, input.unit)),
                    steps > 1 ? 1.0 : 0.0};
  });
  MapErrors sum;
  double count = 0;
  for (const std::optional<MapErrors>& errors : per_row) {
    if (!errors) continue;
    sum = {sum.quantization + errors->quantization, sum.topographic + errors->topographic};
    ++count;
  }
  require(count > 0, "X has no nonzero row");
  return {sum.quantization / count, sum.topographic / count};
}

template <class T>
Matrix<T> imagined(const Network<T>& network, const Labels& y, Random random, Job& job) {
  Labels{y.values, y.size, network.n_classes()}.validate();
  require_memory(static_cast<double>(y.size) * static_cast<double>(network.n_features) * sizeof(T),
                 "the samples for y");
  const CellWeights<T>& first = network.layer(0).bottom_up;
  Matrix<T> samples(y.size, network.n_features);
  for (Index i = 0; i < y.size; ++i) {
    network.from_unit(first.row(descend(network, y.values[i], random)), samples.row(i));
    job.checkpoint();
  }
  return samples;
}

template <class T>
Matrix<T> weights_of(const Network<T>& network, Index layer) {
  const Layer<T>& cells = layer_of(network, layer);
  const Index width = cells.bottom_up.width();
  Matrix<T> result(cells.grid.cells(), layer == 0 ? network.n_features : width);
  for (Index cell = 0; cell < cells.bottom_up.used(); ++cell) {
    const T* source = cells.bottom_up.row(cell);
    T* target = result.row(cells.sites[cell]);
    if (layer == 0) {
      network.from_unit(source, target);
    } else {
      for (Index j = 0; j < width; ++j) target[network.layer(layer - 1).sites[j]] = source[j];
    }
  }
  return result;
}

template <class T>
CellSummary summary_of(const Network<T>& network, Index layer) {
  const Layer<T>& cells = layer_of(network, layer);
  const Index n_labels = network.n_classes();
  const Index size = cells.grid.cells();
  CellSummary summary{std::vector<std::int64_t>(size), std::vector<std::int32_t>(size, -1),
                      table_by_cell<double>(size, n_labels), std::vector<double>(size)};
  for (Index cell = 0; cell < cells.bottom_up.used(); ++cell) {
    const Cell site = cells.sites[cell];
    summary.updates[site] = cells.ages[cell];
    double* shares = summary.class_probabilities.row(site);
    const Cell owner = network.count_classes(layer, cell, shares);
    const double total = std::accumulate(shares, shares + n_labels, 0.0);
    if (total == 0) continue;
    for (Index label = 0; label < n_labels; ++label) {
      shares[label] /= total;
      if (shares[label] > 0) summary.entropies[site] -= shares[label] * std::log(shares[label]);
    }
    summary.classes[site] = owner;
  }
  return summary;
}

template MapErrors errors_of(const Network<float>&, const Samples&, Job&);
template MapErrors errors_of(const Network<double>&, const Samples&, Job&);
template Matrix<float> imagined(const Network<float>&, const Labels&, Random, Job&);
template Matrix<double> imagined(const Network<double>&, const Labels&, Random, Job&);
template Matrix<float> weights_of(const Network<float>&, Index);
template Matrix<double> weights_of(const Network<double>&, Index);
template CellSummary summary_of(const Network<float>&, Index);
template CellSummary summary_of(const Network<double>&, Index);

}  // namespace fewatoms::detail::bidirectional
