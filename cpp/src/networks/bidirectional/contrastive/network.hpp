// A network under the default rule.
#pragma once

#include "networks/bidirectional/contrastive/calibration.hpp"
#include "networks/bidirectional/contrastive/input_map.hpp"
#include "networks/bidirectional/contrastive/planes.hpp"
#include "networks/bidirectional/network.hpp"

namespace fewatoms::detail::bidirectional {

template <class T>
struct ContrastiveLayer : Layer<T> {
  /// A cell's vote is exp(sharpness · cosine): 7 log votes per spread.
  double sharpness() const { return 7 / spread; }

  std::vector<Cell> owners;  ///< Each cell's class.
  AlignedRows<T> exemplars;  ///< One input that each cell has won.
  double spread = 1;         ///< The usual 1 − cosine between an input and its winner's exemplar.
  std::int64_t n_spreads = 0;
};

/// An even sample of the stream so far. The input map is fitted to it, and absent classes are rehearsed from
/// it.
template <class T>
struct Reservoir {
  Index capacity() const { return std::clamp<Index>((Index{1} << 22) / samples.cols, 256, 1024); }
  void offer(const Samples& X, Index row, Cell label);
  InputMap<T> fitted_map(Job& job) const {
    return InputMap<T>::fitted_to(samples.view(), labels.data(), arrivals.data(), job);
  }
  /// Whether, within the classes, some feature rises or falls with the order of arrival.
  bool drifts() const;

  Matrix<T> samples;  ///< In random order.
  std::vector<Cell> labels;
  std::vector<std::int64_t> arrivals;  ///< Each one's number in the stream, from 1. A stand-in has 0.
  std::int64_t n_offered = 0;
};

template <class T>
struct ContrastiveNetwork final : Network<T> {
  using Network<T>::options, Network<T>::n_layers, Network<T>::n_classes, Network<T>::n_seen,
      Network<T>::n_features;

  ContrastiveNetwork(Index n_features, const BidirectionalOptions& chosen, Grid default_grid);
  std::unique_ptr<Network<T>> clone() const override { return std::make_unique<ContrastiveNetwork>(*this); }

  const Layer<T>& layer(Index depth) const override { return layers[depth]; }
  void reset_layers(Job& job) override;
  void require_room(Index n_classes) const override {
    for (const Grid grid : options.grids) {
      require(enlargeable || n_classes <= grid.cells(), "grids: ", grid.rows, " x ", grid.cols,
              " cells cannot hold ", n_classes, " classes: fit again with larger grids");
    }
  }
  void extend_classes(Index n_classes) override {
    this->class_counts.resize(n_classes);
    last_seen.resize(n_classes);
    planes.extend(n_classes);
  }
  void fit(const Samples& X, const Labels& y, const std::vector<Index>& rows, Job& job) override;
  void stream(const Samples& X, const Labels& y, const std::vector<Index>& rows, Job& job) override;
  void forget_samples(Job& job) override;
  bool grows_for(const Labels& y) const override;
  void to_unit(MatrixView<T> rows, double* lengths) const override { input_map.to_unit(rows, lengths); }
  void from_unit(const T* unit, T* sample) const override { input_map.from_unit(unit, sample); }
  void pass_up(Index depth, WinnerSearch<T>& search, Matches<T>& message) const override;
  void weigh_classes(const Samples& X, Job& job, const EvidenceVisitor<T>& visit) const override;
  SparseCodes<T> encode(const Samples& /*X*/, Job& /*job*/) const override {
    refuse("codes need rule=\"paper\"; use winners instead");
  }
  double affinity(Cell label, Index cell) const override {
    return layers.back().owners[cell] == label ? static_cast<double>(layers.back().wins(label, cell)) : 0;
  }
  Matrix<T> top_down_weights(Index depth) const override {
    const ContrastiveLayer<T>& cells = layers[depth];
    Matrix<T> result = table_by_cell<T>(cells.grid.cells(), n_classes());
    for (Index cell = 0; cell < cells.bottom_up.used(); ++cell)
      result(cells.sites[cell], cells.owners[cell]) = 1;
    return result;
  }
  Cell count_classes(Index depth, Index cell, double* counts) const override {
    for (const auto& [label, count] : layers[depth].wins.of(cell)) counts[label] = static_cast<double>(count);
    return layers[depth].owners[cell];
  }
  State state() const override;
  void restore(const State& state, Job& job) override;

  /// Forgets all but the input map and the reservoir.
  void start_over(Job& job);
  /// The classes that have been shown, ascending.
  std::vector<Cell> met_classes() const;
  /// What the top layer's `voters` and, if `scored`, the planes say of `input` for each of `classes`.
  void gather_evidence(const Matches<T>& voters, const T* input, const std::vector<Cell>& classes,
                       bool scored, std::vector<Evidence>& evidence) const;

  InputMap<T> input_map;
  std::vector<ContrastiveLayer<T>> layers;
  std::vector<std::int64_t> last_seen;  ///< n_seen at each class's latest sample.
  double run_surprise = 0;              ///< −log of the chance of the latest run of one class.
  bool enlargeable = false;             ///< Whether the grid is a default one, which grows.
  Planes<T> planes;
  Calibration calibration;
  double least_unheard = 0.05;  ///< The cells that do not vote count for at least this much of the best one.
  Reservoir<T> reservoir;
  bool drifting = false;        ///< The stream may have left regions to which it will not return.
  std::int64_t next_refit = 1;  ///< The input map is refitted once the reservoir has been offered so many.
  bool settling = true;         ///< Whether the stream is so young that a refit learns it afresh.
  std::int64_t next_rehearsed = 0;
  std::int64_t next_recalled = 0;
};

}  // namespace fewatoms::detail::bidirectional
