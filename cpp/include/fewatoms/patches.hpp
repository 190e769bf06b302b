// Cutting images, time series and volumes into patches, and putting them together again.
// An image is one row of height · width · channels values, in that order, and a volume has its slices one
// after another. So is a patch, with the window's size.
#pragma once

#include <cstdint>

#include "fewatoms/execution.hpp"
#include "fewatoms/shapes.hpp"
#include "fewatoms/views.hpp"

namespace fewatoms {

/// Patches are numbered slice by slice. Images and series have one slice, so their PatchGrid serves as it is.
struct VolumeGrid {
  PatchGrid slice;
  PatchAxis deep;

  VolumeGrid(const PatchGrid& slice, const PatchAxis& deep = {}) : slice(slice), deep(deep) {}
  VolumeGrid(const PatchAxis& down, const PatchAxis& across, Index channels)
      : slice{down, across, channels} {}

  Index n_patches() const { return deep.count() * slice.n_patches(); }
  Index patch_size() const { return deep.window * slice.patch_size(); }
  Index image_size() const { return deep.size * slice.image_size(); }
};

/// Refuses sizes below 1, a window that does not fit, and counts that overflow.
void validate(const VolumeGrid& grid);

/// `patches` is (images.rows · n_patches, patch_size).
template <class T>
void extract_patches(const Samples& images, const VolumeGrid& grid, MatrixView<T> patches,
                     const Execution& execution = {});

/// Fills `patches` with patches drawn from all the images, without replacement.
template <class T>
void sample_patches(const Samples& images, const VolumeGrid& grid, std::uint64_t seed, MatrixView<T> patches,
                    const Execution& execution = {});

/// Averages overlapping patches into `images`. Pixels that no patch covers become NaN.
template <class T>
void rebuild_images(const Samples& patches, const VolumeGrid& grid, MatrixView<T> images,
                    const Execution& execution = {});

/// Pixels of one image that no patch covers.
Index count_uncovered(const VolumeGrid& grid);

/// Each row less its mean, divided by √(its variance + epsilon). A constant row becomes zero.
template <class T>
void normalize_contrast(const Samples& patches, double epsilon, MatrixView<T> result,
                        const Execution& execution = {});

}  // namespace fewatoms
