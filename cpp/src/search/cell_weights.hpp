// The unit-length weights of a layer of cells, and the low-rank screen that bounds their responses.
//
// The sketch of a unit vector is its projection on a small orthonormal basis, followed by the length of what
// the basis misses. The product of two sketches is at least the vectors' cosine
// (docs/internals/screening.md). The screen only shortlists, so no result depends on it, and a saved model
// leaves it out.
#pragma once

#include <memory>
#include <vector>

#include "fewatoms/views.hpp"
#include "linalg/aligned_rows.hpp"
#include "linalg/product.hpp"
#include "runtime/job.hpp"
#include "search/winner.hpp"

namespace fewatoms::detail {

/// A unit-length input and, if the weights have a screen, its sketch.
template <class T>
struct Probe {
  const T* values = nullptr;
  const T* sketch = nullptr;
  T drift = 0;  ///< The sketch's error beyond that of a fresh projection.
};

/// w ← keep · w + add · x for one cell, scaled back to unit length.
template <class T>
struct Move {
  Cell cell;
  T keep;
  T add;
};

/// Scales `values`, of any finite size, to unit length, and returns the length it had. Zeros stay zeros.
template <class T>
double normalize(T* values, Index size);
template <class T>
void normalize_rows(MatrixView<T> rows, double* lengths);

/// Rows of this many weights are worth sharing among threads.
constexpr Index kWideRow = 4096;

/// Runs body(i) for `count` rows of `width` weights: in parallel only if fetching the rows takes long.
template <class Body>
void for_each_row(Index count, Index width, Job& job, const Body& body) {
  constexpr double kFlopsPerFetch = 32;
  if (width >= kWideRow) {
    job.parallel_for(count, kFlopsPerFetch * static_cast<double>(count * width),
                     [&](Index i, int /*worker*/) { body(i); });
  } else {
    for (Index i = 0; i < count; ++i) body(i);
  }
}

template <class T>
class CellWeights {
 public:
  CellWeights() = default;
  /// Cells come into use in order; the first `used` rows of `rows` already are.
  CellWeights(AlignedRows<T> rows, Index used) : rows_(std::move(rows)), used_(used) {}

  /// Gives up the rows' memory, for reuse.
  AlignedRows<T> release() && { return std::move(rows_); }

  Index capacity() const { return rows_.rows(); }
  Index width() const { return rows_.cols(); }
  Index used() const { return used_; }
  bool full() const { return used_ == capacity(); }
  const T* row(Index cell) const { return rows_.row(cell); }
  MatrixView<const T> rows() const { return rows_.view().middle_rows(0, used_); }
  /// Every row, in use or not.
  Matrix<T> contiguous() const { return rows_.contiguous(); }

  /// The one dot product that decides between cells.
  T cosine(Cell cell, const T* input) const;
  void cosines(const Cell* cells, Index count, const T* input, T* results) const;
  /// Moves a cell toward or away from `input`. The cell used() comes into use. Threads may move different
  /// cells that are in use at once.
  void move(const Move<T>& move, const Probe<T>& input);

  /// `input` moved by `distance` along Σ factors[i] · (row cells[i]), and scaled back to unit length. The
  /// result lives in `memory`.
  Probe<T> shifted(const Probe<T>& input, const Cell* cells, const T* factors, Index count, T distance,
                   Buffer<T>& memory) const;

  /// Fits the screen to the present weights, or drops it if it would not pay.
  void fit_screen(Job& job);
  void drop_screen() { basis_.reset(); }
  bool has_screen() const { return basis_ != nullptr; }
  MatrixView<const T> sketches() const { return sketches_.view().middle_rows(0, used_); }
  void sketch(MatrixView<const T> inputs, MatrixView<T> sketches, Job& job) const;
  /// How far rounding can put a product of sketches, or of whole rows, below cosine().
  T slack(bool screened) const;

 private:
  struct Basis {
    PackedMatrix<T> columns;
    T error;  ///< Bounds the rounding error of a fresh projection.
  };

  void project(MatrixView<const T> inputs, MatrixView<T> sketches) const;
  void finish_sketch(T* sketch, T squared_length, T error) const;

  AlignedRows<T> rows_;
  Index used_ = 0;
  std::shared_ptr<const Basis> basis_;
  AlignedRows<T> sketches_;
  std::vector<T> errors_;  ///< Bounds how far each sketch has drifted from its row's projection.
};

}  // namespace fewatoms::detail
