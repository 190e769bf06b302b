// The vector loops of the symmetric eigensolver.
#pragma once

#include "fewatoms/views.hpp"

namespace fewatoms::detail {

/// The reduction takes rows in groups of this many, and the matrix is padded with zeros to a multiple.
constexpr Index kRowGroup = 8;
/// Eigenvectors are formed this many at a time, as the columns of a strip that stays in cache.
template <class T>
constexpr Index kStripWidth = 256 / sizeof(T);

template <class T>
struct Rotation {
  T cosine;
  T sine;
};

/// One pass over the matrix finishes the last reflection, a −= vᵀw + wᵀv, and starts the next: p += a·u.
struct ReductionPass {
  const double* v;
  const double* w;
  const double* u;
  double* p;
};

template <class Level>
struct ReductionKernels {
  /// For rows [first, last) of the upper triangle. The diagonal blocks of row groups are kept whole.
  static void reduce_rows(MatrixView<double> a, Index first, Index last, const ReductionPass& pass);
};

template <class Level, class T>
struct StripKernels {
  /// Applies rotations[i] to rows i and i + 1 of the strip, for ascending i.
  static void rotate(const Rotation<T>* rotations, Index count, T* strip);
  /// strip −= uᵀ(u · strip)
  static void reflect(const double* u, Index count, T* strip);
};

}  // namespace fewatoms::detail
