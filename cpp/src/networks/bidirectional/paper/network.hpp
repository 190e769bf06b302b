// A network under the published rule.
#pragma once

#include <optional>

#include "coding/encoder.hpp"
#include "networks/bidirectional/network.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
struct PaperLayer : Layer<T> {
  Matrix<std::int64_t> updates;  ///< (classes, cells), as winner or neighbour.
  Matrix<T> top_down;  ///< (classes or cells above, cells): a row is every cell's response to one input.
};

template <class T>
struct PaperNetwork final : Network<T> {
  using Network<T>::options, Network<T>::n_layers, Network<T>::n_classes, Network<T>::n_seen;

  PaperNetwork(Index n_features, const BidirectionalOptions& chosen, Grid default_grid)
      : Network<T>(n_features, n_features, chosen, default_grid),
        pretraining(!chosen.pretrain_grids.empty()) {}
  std::unique_ptr<Network<T>> clone() const override { return std::make_unique<PaperNetwork>(*this); }

  const Layer<T>& layer(Index depth) const override { return layers[depth]; }
  const std::vector<Grid>& grids() const override {
    return pretraining ? options.pretrain_grids : options.grids;
  }
  void reset_layers(Job& job) override;
  void require_room(Index n_classes) const override {
    constexpr double kBytesPerPair = 24;  // A top-down weight and counts.
    double cells = 0;
    for (const Grid grid : options.grids) cells += static_cast<double>(grid.cells());
    require_memory(kBytesPerPair * cells * static_cast<double>(n_classes),
                   "the paper's rule for so many classes and cells (grids)");
  }
  void extend_classes(Index n_classes) override;
  void fit(const Samples& X, const Labels& y, const std::vector<Index>& rows, Job& job) override;
  void stream(const Samples& X, const Labels& y, const std::vector<Index>& rows, Job& job) override;
  void pass_up(Index /*depth*/, WinnerSearch<T>& search, Matches<T>& message) const override {
    search.find(1, message);
    message[0].response = 1;
  }
  void weigh_classes(const Samples& X, Job& job, const EvidenceVisitor<T>& visit) const override;
  SparseCodes<T> encode(const Samples& X, Job& job) const override;
  /// The top-down weight favours pure cells, and the count favours typical ones.
  double affinity(Cell label, Index cell) const override {
    const double weight = std::max<T>(layers.back().top_down(label, cell), 0);
    return weight * weight * static_cast<double>(layers.back().updates(label, cell));
  }
  Matrix<T> top_down_weights(Index depth) const override {
    const Matrix<T>& weights = layers[depth].top_down;
    Matrix<T> result = table_by_cell<T>(weights.cols, weights.rows);
    for (Index cell = 0; cell < layers[depth].bottom_up.used(); ++cell) {
      for (Index j = 0; j < weights.rows; ++j) result(cell, j) = weights(j, cell);
    }
    return result;
  }
  Cell count_classes(Index depth, Index cell, double* counts) const override {
    for (Index label = 0; label < n_classes(); ++label)
      counts[label] = static_cast<double>(layers[depth].updates(label, cell));
    return static_cast<Cell>(std::max_element(counts, counts + n_classes()) - counts);
  }
  State state() const override;
  void restore(const State& state, Job& job) override;

  /// The coder of Eq. 1.
  OmpOptions coder() const { return {options.n_nonzero, std::nullopt, true, Selection::kCorrelation}; }

  std::vector<PaperLayer<T>> layers;
  bool pretraining;
  Matrix<T> frozen_atoms;  ///< With n_nonzero > 1: the joined atoms that the current samples are coded with.
  std::optional<Encoder<T>> frozen_encoder;
  mutable std::shared_ptr<const Encoder<T>> resting_encoder;  ///< For small batches, until learning resumes.
};

}  // namespace fewatoms::detail::bidirectional
