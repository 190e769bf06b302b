// The cells of a map, and the search for those nearest to a sample.
//
// WinnerSearch ranks unit vectors by their products. Measure a sample a and the cells b from a centre among
// the cells, and let r be the longest b. Then the nearest cell has the largest product of (a, r, 0) with
// (b / r, −‖b‖² / 2r², f), whatever f is, and f gives all cells one length. Unit cells need none of this,
// unless they lie so close together that their cosines would round to 1.
#pragma once

#include <optional>
#include <vector>

#include "fewatoms/map.hpp"
#include "search/winner_search.hpp"

namespace fewatoms::detail::map {

/// Makes finite rows what the metric compares, and refuses values whose sums could overflow. lengths[i] is
/// the factor that row i has lost: 1 under the Euclidean metric, and 0 for a row without a direction.
template <class T>
void prepare(MatrixView<T> rows, Metric metric, double* lengths);

/// The median of a few evenly spread rows. Unlike a mean, it does not follow an outlier.
template <class T>
std::vector<T> center_of(const Matrix<T>& rows);

template <class T>
class Cells {
 public:
  Cells(Grid grid, Matrix<T> weights, Metric metric, Job& job);

  Grid grid() const { return grid_; }
  const Matrix<T>& weights() const { return weights_; }
  const CellWeights<T>& lifted() const { return lifted_; }
  /// (a, r, 0) at unit length for each row, unless the cells are searched as they are. `scratch` has a value
  /// for each.
  MatrixView<const T> lift(MatrixView<const T> rows, Buffer<T>& memory, double* scratch) const;

 private:
  Grid grid_;
  Matrix<T> weights_;
  std::vector<T> center_;
  T reach_ = 1;  ///< r
  CellWeights<T> lifted_;
};

/// Some rows of X, prepared, with their best cells. A row without a direction has the first cells.
template <class T>
struct Matched {
  Index first;
  MatrixView<T> rows;
  const double* lengths;
  MatrixView<const Cell> best;
};

template <class T>
class Search {
 public:
  /// For about `n_rows` rows in all. The cells and the job must outlive it.
  Search(const Cells<T>& cells, Index n_rows, Job& job);

  /// Calls visit(Matched) for blocks of X, from any thread. The rows are left in `kept`, if it is given.
  template <class Visit>
  void run(const Samples& X, Metric metric, Index count, const Visit& visit, MatrixView<T> kept = {}) {
    const double flops = static_cast<double>(X.rows) * static_cast<double>(lifted().used() + 64) *
                         static_cast<double>(X.cols + 16);
    job_->parallel_blocks(X.rows, bytes_ ? kInt16Inputs / 2 : kInt16Inputs, flops,
                          [&](Index first, Index size, int worker) {
                            visit(match(X, first, size, metric, count, kept, workers_[worker]));
                          });
  }

 private:
  struct Worker {
    std::optional<WinnerSearch<T>> search;
    Buffer<T> rows, lifted;
    Buffer<double> lengths;
    Buffer<Cell> best;
    Matches<T> matches;
  };

  const CellWeights<T>& lifted() const { return screened_ ? *screened_ : cells_->lifted(); }
  Matched<T> match(const Samples& X, Index first, Index size, Metric metric, Index count, MatrixView<T> kept,
                   Worker& worker) const;

  const Cells<T>* cells_;
  Job* job_;
  std::optional<CellWeights<T>> screened_;
  std::optional<ByteCells<T>> bytes_;
  std::vector<Worker> workers_;
};

/// The distance from a prepared row to a cell. It spoils `scratch`, which may be the row.
template <class T>
double distance(const T* row, const Cells<T>& cells, Cell cell, T* scratch);

template <class T>
MapErrors errors_of(const Cells<T>& cells, const Samples& X, Metric metric, Job& job);

}  // namespace fewatoms::detail::map
