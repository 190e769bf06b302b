// Everything that a bidirectional network has learned. The rules change it, and inference reads it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "coding/encoder.hpp"
#include "fewatoms/bidirectional.hpp"
#include "networks/bidirectional/input_map.hpp"
#include "networks/bidirectional/win_counts.hpp"
#include "search/cell_weights.hpp"

namespace fewatoms::detail::bidirectional {

constexpr Grid kStreamGrid{50, 50};

using Counts = Matrix<std::int64_t>;

template <class T>
struct Layer {
  Grid grid;
  T alpha = 0;
  CellWeights<T> bottom_up;
  std::vector<std::int64_t> ages;
  std::vector<Cell> sites;  ///< Each cell's place on the grid. Under the paper's rule, its own number.
  WinCounts wins;

  // The paper's rule.
  Counts updates;      ///< (classes, cells), as winner or neighbour.
  Matrix<T> top_down;  ///< (classes or cells above, cells): a row is every cell's response to one input.

  // The contrastive rule.
  std::vector<Cell> owners;  ///< Each cell's class.
  AlignedRows<T> exemplars;  ///< One input that each cell has won.
  double spread = 1;         ///< The usual 1 − cosine between an input and its winner's exemplar.
  std::int64_t n_spreads = 0;
};

/// The power that turns the top layer's votes into probabilities, fitted to samples before they are learned.
struct Calibration {
  double power = 1;
  double curvature = 0;
};

template <class T>
struct Network {
  /// `default_grid` stands in if the options have none.
  Network(Index n_features, BidirectionalOptions chosen, Grid default_grid = kStreamGrid);

  bool contrastive() const { return options.rule == LearningRule::kContrastive; }
  Index n_layers() const { return static_cast<Index>(layers.size()); }
  Index n_classes() const { return static_cast<Index>(class_counts.size()); }
  Index input_width() const { return n_features + (contrastive() ? 1 : 0); }

  /// Replaces the layers with empty ones on `grids`.
  void reset_layers(const std::vector<Grid>& grids, Job& job);
  /// Refuses `grids` that cannot hold the classes, or that memory cannot hold.
  void require_room(const std::vector<Grid>& grids, Index n_classes) const;
  void extend_classes(Index n_classes);
  /// Moves on in the stream, past a sample of class `label` or, if that is negative, of none.
  void count_sample(std::int32_t label) {
    ++n_seen;
    if (label < 0) return;
    ++class_counts[label];
    last_seen[label] = n_seen;
  }

  State state() const;
  static Network from_state(const State& state, Job& job);

  BidirectionalOptions options;
  Index n_features;
  InputMap<T> input_map;
  std::vector<Layer<T>> layers;
  bool pretraining;
  std::int64_t n_seen = 0;
  std::int64_t next_screen_fit = 0;  ///< Affects speed alone, so it is not saved.
  std::vector<std::int64_t> class_counts;
  std::vector<std::int64_t> last_seen;  ///< n_seen at each class's latest sample.

  // The contrastive rule.
  bool enlargeable = false;  ///< Whether the grid is a default one, which grows for new classes.
  Calibration calibration;
  Matrix<T> first_samples;  ///< The start of a stream, kept until it has settled the input map.
  std::vector<std::int32_t> first_labels;
  std::int64_t next_rehearsed = 0;

  // The paper's rule with n_nonzero > 1: the joined atoms that the current samples are coded with.
  Matrix<T> frozen_atoms;
  std::optional<Encoder<T>> frozen_encoder;
  mutable std::shared_ptr<const Encoder<T>> resting_encoder;  ///< For small batches, until learning resumes.
};

}  // namespace fewatoms::detail::bidirectional
