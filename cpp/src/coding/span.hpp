// Coding sparse rows in time that follows their nonzeros. Every coder depends only on the inner products of
// atoms and signal. So with far fewer atoms than features, it can work on coordinates in the atoms' span, and
// one more for the signal's distance from it.
#pragma once

#include "fewatoms/coding.hpp"
#include "input/sparse_rows.hpp"
#include "linalg/product.hpp"

namespace fewatoms::detail {

/// Whether coordinates cost less than the features do.
bool span_pays(Index n_atoms, Index n_features);

/// The coder that does on coordinates what `coder` does on the features.
Coder coder_for_span(const Coder& coder, Index n_atoms, Index n_features);

template <class T>
class Span {
 public:
  /// The atoms have unit length, or are zero. Memory is reused.
  void set(MatrixView<const T> atoms, Job& job);

  /// The atoms' coordinates, (n_atoms, width()).
  const Matrix<double>& atoms() const { return atoms_; }
  Index width() const { return atoms_.cols; }
  /// False if some atom lies too near the span of the others for inner products to place it to T's precision.
  bool resolves_atoms() const { return resolves_atoms_; }

  /// Fills `coordinates` from as many rows.
  void project(const SparseRow<T>* rows, MatrixView<double> coordinates, Buffer<double>& scratch) const;
  /// False for a row whose distance from the span is lost in cancellation, or whose squares may be out of
  /// range.
  bool resolves(const SparseRow<T>& row, const double* coordinates) const;

 private:
  Matrix<double> measure(MatrixView<const T> atoms, Job& job);

  Buffer<T> storage_;
  MatrixView<T> features_;       ///< The atoms, transposed.
  PackedMatrix<double> filter_;  ///< Turns correlations into coordinates.
  Matrix<double> atoms_;
  bool resolves_atoms_ = true;
};

}  // namespace fewatoms::detail
