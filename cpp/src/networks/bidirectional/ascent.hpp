// Finding the cells that respond most to samples, from the input alone.
#pragma once

#include <optional>

#include "input/samples.hpp"
#include "networks/bidirectional/closest.hpp"
#include "networks/bidirectional/network.hpp"

namespace fewatoms::detail::bidirectional {

/// A sample as the first layer sees it, and the length that it had.
template <class T>
struct Input {
  const T* unit;
  double length;
};

/// One thread's way up through the layers.
template <class T>
struct Ascent {
  Ascent(const Network<T>& network, const ByteCells<T>* first_bytes, Job& job) : network(network) {
    for (Index depth = 0; depth < network.n_layers(); ++depth) {
      searches.emplace_back(network.layer(depth).bottom_up, job, depth == 0 ? first_bytes : nullptr);
    }
  }

  void load(const Samples& X, Index first, Index count) {
    const Index stride = padded<T>(network.input_width);
    inputs = {memory.reserve(count * stride), count, network.input_width, stride};
    read_rows(X, first, inputs.middle_cols(0, X.cols), "X");
    lengths.resize(count);
    network.to_unit(inputs, lengths.data());
    searches[0].load(inputs, Lookahead(X, first + count, count));
  }

  /// Call it for the loaded rows in order.
  const Matches<T>& find(Index row, Index count, Index depth) {
    const bool is_batched = count == 1 && depth == 0;
    if (is_batched && row == 0) searches[0].find_winners(winners);
    searches[0].select(row);
    for (Index below = 0; below < depth; ++below) {
      network.pass_up(below, searches[below], matches);
      searches[below + 1].load_sparse(matches);
    }
    if (is_batched) {
      matches.assign(1, winners[row]);
    } else {
      searches[depth].find(count, matches);
    }
    if (network.options.rule == LearningRule::kPaper && is_nearly_one(matches[0].cosine))
      rank_by_distance(network.layer(depth).bottom_up, searches[depth], {}, matches);
    return matches;
  }

  const Network<T>& network;
  std::vector<WinnerSearch<T>> searches;
  Buffer<T> memory;
  MatrixView<T> inputs;
  std::vector<double> lengths;
  Matches<T> matches, winners;
};

/// Calls visit(row, the `count` best matches in layer `depth`, its Input) for all rows, in parallel.
template <class T, class Visit>
void for_each_match(const Network<T>& network, const Samples& X, Index count, Index depth, Job& job,
                    const Visit& visit) {
  std::vector<std::optional<Ascent<T>>> ascents(job.threads());
  const CellWeights<T>& weights = network.layer(0).bottom_up;
  const double flops = static_cast<double>(X.rows) * static_cast<double>(weights.used() + 64) *
                       static_cast<double>(weights.width() + 16);
  std::optional<ByteCells<T>> bytes;
  if (!weights.has_screen() && ByteCells<T>::pays(weights.rows(), X.rows)) bytes.emplace(weights.rows(), job);
  job.begin("matching", X.rows);
  // Bytes need fewer inputs at a time, which leaves more of the cache to the cells.
  job.parallel_blocks(
      X.rows, bytes ? kInt16Inputs / 2 : kInt16Inputs, flops, [&](Index first, Index size, int worker) {
        if (!ascents[worker]) ascents[worker].emplace(network, bytes ? &*bytes : nullptr, job);
        Ascent<T>& ascent = *ascents[worker];
        ascent.load(X, first, size);
        for (Index i = 0; i < size; ++i)
          visit(first + i, ascent.find(i, count, depth), Input<T>{ascent.inputs.row(i), ascent.lengths[i]});
        job.advance(size);
      });
}

}  // namespace fewatoms::detail::bidirectional
