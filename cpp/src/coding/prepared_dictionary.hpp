// A dictionary in the forms that the coding kernels read.
#pragma once

#include <algorithm>
#include <memory>

#include "coding/tile.hpp"

namespace fewatoms::detail {

/// Refuses an empty dictionary, and one with more atoms than a code's 32-bit indices can name.
void require_dictionary(const Samples& D);

/// `rows` rows of `cols` values in `buffer`, with zeros from there to `stride`.
template <class T>
MatrixView<T> padded_rows(Buffer<T>& buffer, Index rows, Index cols, Index stride) {
  const MatrixView<T> view(buffer.reserve(rows * stride), rows, cols, stride);
  for (Index i = 0; i < rows; ++i) std::fill(view.row(i) + cols, view.row(i) + stride, T{0});
  return view;
}

/// The inner products of the unit atoms.
template <class T>
struct Gram {
  Atoms<T> atoms;  ///< With views of the buffers.
  Buffer<T> exact;
  Buffer<std::int16_t> int16;
};

template <class T>
class PreparedDictionary {
 public:
  /// Repairs read D again. It is copied for them unless it is `borrowed`, and so outlives this object.
  PreparedDictionary(const Samples& D, bool borrowed);

  PreparedDictionary(const PreparedDictionary&) = delete;
  PreparedDictionary& operator=(const PreparedDictionary&) = delete;

  /// With `int16`, also its 16-bit copy.
  Gram<T> make_gram(bool int16, Job& job) const;

  const Atoms<T>& atoms() const { return atoms_; }

  /// The transposed squares of the unit atoms, made on first use. A mask times these gives the observed
  /// lengths.
  const PackedMatrix<T>& squares() const;

  /// The same atoms in double precision, made on first use, for repairs.
  const PreparedDictionary<double>& widened() const;

  /// A Gram matrix that this dictionary keeps, made on first use, for repairs.
  const Gram<T>& own_gram(Job& job) const;

 private:
  Samples given_;
  Buffer<T> copy_;
  Atoms<T> atoms_;
  Buffer<T> unit_;
  PackedMatrix<T> transposed_;
  Buffer<double> lengths_;
  Buffer<double> inverse_lengths_;
  Buffer<T> relative_lengths_;

  mutable std::shared_ptr<const PackedMatrix<T>> squares_;
  mutable std::shared_ptr<const Gram<T>> own_gram_;
  mutable std::shared_ptr<const std::unique_ptr<PreparedDictionary<double>>> widened_;
};

}  // namespace fewatoms::detail
