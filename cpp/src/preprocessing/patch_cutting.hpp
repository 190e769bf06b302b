// The patches of one image or series, on the calling thread. The grid must be valid.
#pragma once

#include "fewatoms/shapes.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

template <class Level, class T>
struct PatchKernels {
  static void copy(const T* image, const PatchGrid& grid, Index first, MatrixView<T> patches);
  static void normalize(MatrixView<T> patches, double epsilon);
};

template <class T>
struct PatchKernels<Avx512, T> : PatchKernels<Avx2, T> {};

/// Copies patches.rows patches of the contiguous `image`, from number `first` on.
template <class T>
void copy_patches(const T* image, const PatchGrid& grid, Index first, MatrixView<T> patches);

/// In place: each row less its mean, divided by √(its variance + epsilon). A constant row becomes zero.
template <class T>
void normalize_patches(MatrixView<T> patches, double epsilon);

}  // namespace fewatoms::detail
