// Cutting images and time series into patches, and putting them together again.
// An image is one row of height · width · channels values, in that order; so is a patch, with the window's
// size.
#pragma once

#include <cstdint>

#include "fewatoms/execution.hpp"
#include "fewatoms/shapes.hpp"
#include "fewatoms/views.hpp"

namespace fewatoms {

/// Refuses sizes below 1, a window that does not fit, and counts that overflow.
void validate(const PatchGrid& grid);

/// `patches` is (images.rows · n_patches, patch_size).
template <class T>
void extract_patches(const Samples& images, const PatchGrid& grid, MatrixView<T> patches,
                     const Execution& execution = {});

/// Fills `patches` with patches drawn from all the images, without replacement.
template <class T>
void sample_patches(const Samples& images, const PatchGrid& grid, std::uint64_t seed, MatrixView<T> patches,
                    const Execution& execution = {});

/// Averages overlapping patches into `images`. Pixels that no patch covers become NaN.
template <class T>
void rebuild_images(const Samples& patches, const PatchGrid& grid, MatrixView<T> images,
                    const Execution& execution = {});

/// Pixels of one image that no patch covers.
Index count_uncovered(const PatchGrid& grid);

/// Each row less its mean, divided by √(its variance + epsilon). A constant row becomes zero.
template <class T>
void normalize_contrast(const Samples& patches, double epsilon, MatrixView<T> result,
                        const Execution& execution = {});

}  // namespace fewatoms
