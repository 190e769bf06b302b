// What a bidirectional network is under either rule. Each rule's folder derives its own network from it.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "fewatoms/bidirectional.hpp"
#include "networks/bidirectional/state_reader.hpp"
#include "networks/bidirectional/weighting.hpp"
#include "networks/bidirectional/win_counts.hpp"
#include "runtime/machine.hpp"
#include "search/winner_search.hpp"

namespace fewatoms::detail::bidirectional {

constexpr Grid kStreamGrid{50, 50};
constexpr const char* kModelName = "BidirectionalNetwork";

template <class T>
struct Layer {
  Layer() = default;
  Layer(Grid grid, Index width, double alpha, Job& job);

  void put(State& state) const;
  void restore(const StateReader& read, Index n_classes);

  Grid grid;
  T alpha = 0;
  CellWeights<T> bottom_up;
  std::vector<std::int64_t> ages;
  std::vector<Cell> sites;  ///< Each cell's place on the grid. Under the paper's rule, its own number.
  WinCounts wins;
};

/// visit(row, evidence) gets a row's weight for each class, and may change it.
template <class T>
using EvidenceVisitor = std::function<void(Index, T*)>;

template <class T>
struct Network {  // NOLINT(*-special-member-functions): copied through clone
  Network(Index n_features, Index input_width, BidirectionalOptions chosen, Grid default_grid);
  virtual ~Network() = default;
  virtual std::unique_ptr<Network> clone() const = 0;

  virtual const Layer<T>& layer(Index depth) const = 0;
  virtual const std::vector<Grid>& grids() const { return options.grids; }
  Index n_layers() const { return static_cast<Index>(options.grids.size()); }
  Index n_classes() const { return static_cast<Index>(class_counts.size()); }
  double alpha(Index depth) const { return options.top_down[options.top_down.size() == 1 ? 0 : depth]; }

  /// Replaces the layers with empty ones on grids().
  virtual void reset_layers(Job& job) = 0;
  /// Refuses a number of classes that the grids, or memory, cannot hold.
  virtual void require_room(Index n_classes) const = 0;
  virtual void extend_classes(Index n_classes) = 0;
  /// Learns the `rows` of X, among which repeats are adjacent, on empty layers. The arguments have been
  /// checked.
  virtual void fit(const Samples& X, const Labels& y, const std::vector<Index>& rows, Job& job) = 0;
  virtual void stream(const Samples& X, const Labels& y, const std::vector<Index>& rows, Job& job) = 0;
  /// Replaces any samples that are kept for rehearsal with stand-ins.
  virtual void forget_samples(Job& /*job*/) {}
  /// Whether a stream of `y` might enlarge the grid. Refuses a grid that memory cannot hold.
  virtual bool grows_for(const Labels& /*y*/) const { return false; }

  /// Turns samples, in rows of input_width, into what the first layer sees, and gives their former lengths.
  virtual void to_unit(MatrixView<T> rows, double* lengths) const { normalize_rows(rows, lengths); }
  virtual void from_unit(const T* unit, T* sample) const { std::copy_n(unit, n_features, sample); }
  /// What layer `depth`, whose `search` has an input, tells the layer above.
  virtual void pass_up(Index depth, WinnerSearch<T>& search, Matches<T>& message) const = 0;
  /// Visits all rows, perhaps in parallel.
  virtual void weigh_classes(const Samples& X, Job& job, const EvidenceVisitor<T>& visit) const = 0;
  virtual SparseCodes<T> encode(const Samples& X, Job& job) const = 0;

  /// How readily `label` calls up a cell of the top layer.
  virtual double affinity(Cell label, Index cell) const = 0;
  virtual Matrix<T> top_down_weights(Index depth) const = 0;
  /// Writes how much of each class a cell has seen, and returns the cell's class.
  virtual Cell count_classes(Index depth, Index cell, double* counts) const = 0;

  virtual State state() const;
  /// For a new network with the state's options. An override reads what grids() depends on, and then calls
  /// this.
  virtual void restore(const State& state, Job& job);

  BidirectionalOptions options;
  Index n_features;
  Index input_width;
  std::int64_t n_seen = 0;
  std::int64_t next_screen_fit = 0;        ///< Affects speed alone, so it is not saved.
  std::vector<std::int64_t> class_counts;  ///< How often each class was shown.
  Weighting weighting;
};

/// Refuses `grids` that memory cannot hold.
void require_memory_for(const std::vector<Grid>& grids, Index input_width, double value_bytes);

template <class V>
Matrix<V> table_by_cell(Index n_cells, Index n_columns) {
  require_memory(static_cast<double>(n_cells) * static_cast<double>(n_columns) * sizeof(V),
                 "a table of all cells and classes");
  return {n_cells, n_columns};
}

}  // namespace fewatoms::detail::bidirectional
