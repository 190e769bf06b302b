// A self-organizing map: a grid of cells in which neighbours stand for similar samples. docs/guide/map.md has
// the rule. Cells are numbered row by row. Bad input throws std::invalid_argument, which names the argument.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "fewatoms/bidirectional.hpp"

namespace fewatoms {
namespace detail::map {

template <class T>
struct Learned;

}  // namespace detail::map

enum class Metric : std::uint8_t {
  kCosine,  ///< Samples and cells have unit length. A row of zeros teaches nothing, and its best cell is 0.
  kEuclidean,
};

struct MapOptions {
  Grid grid{16, 16};
  Metric metric = Metric::kCosine;
  /// The deviation of the final Gaussian neighbourhood, in cells. Less fits closer, and more is smoother.
  /// By default it is about 1, and less where the map stays in order.
  std::optional<double> radius;
  /// The passes that fit makes over all samples, after it has ordered the map on some of them.
  Index n_epochs = 1;
  std::uint64_t seed = 0;

  void validate() const;
  State state() const;
  static MapOptions from_state(const State& state);
};

/// For each sample, its best cells, best first, and their cosines with it or their distances from it.
template <class T>
struct BestCells {
  Matrix<std::int32_t> cells;
  Matrix<T> scores;
};

/// T is float or double. Any number of threads may call the const methods at once. Copies are cheap.
template <class T>
class SelfOrganizingMap {
 public:
  /// An empty map, for partial_fit.
  SelfOrganizingMap(Index n_features, const MapOptions& options);

  static SelfOrganizingMap fit(const Samples& X, const MapOptions& options, const Execution& execution = {});

  /// The cells move whenever a block of samples has gathered, so the result does not depend on how a stream
  /// is cut into calls. A call that is refused or cancelled changes nothing.
  void partial_fit(const Samples& X, const Execution& execution = {});
  /// partial_fit only stores the samples of a call that has fewer than this.
  Index samples_until_update() const;

  std::vector<std::int32_t> predict(const Samples& X, const Execution& execution = {}) const;
  BestCells<T> best_cells(const Samples& X, Index count, const Execution& execution = {}) const;
  /// One coefficient per row, with X ≈ codes · weights(). Under the Euclidean metric it is 1.
  SparseCodes<T> encode(const Samples& X, const Execution& execution = {}) const;
  MapErrors errors(const Samples& X, const Execution& execution = {}) const;

  /// A row per cell; zeros until a sample has been learned.
  Matrix<T> weights() const;
  /// How many training samples each cell stands for.
  std::vector<std::int64_t> wins() const;

  const MapOptions& options() const { return options_; }
  Index n_features() const { return waiting_.cols; }
  std::int64_t n_samples_seen() const { return n_seen_; }

  State state() const;
  static SelfOrganizingMap from_state(const State& state);

 private:
  const detail::map::Learned<T>& learned_for(const Samples& X) const;

  MapOptions options_;
  std::shared_ptr<const detail::map::Learned<T>> learned_;  ///< Null until the first sample.
  Matrix<T> waiting_;                                       ///< The block that is gathering.
  std::int64_t n_seen_ = 0;
};

/// Each cell's mean distance to the up to eight around it, as (grid.rows, grid.cols). `weights` has a row per
/// cell.
Matrix<double> u_matrix(const Samples& weights, Grid grid, const Execution& execution = {});

}  // namespace fewatoms
