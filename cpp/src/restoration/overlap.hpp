// The vector loops that move patches between planes and rows.
#pragma once

#include "runtime/buffer.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

/// Kernels work in whole vectors, so they touch up to this many values after a run or a patch.
constexpr Index kOverrun = padded<float>(1);

constexpr Index kMostChannels = 16;

/// The lines of a patch in a plane, from its corner.
struct Runs {
  const Index* offsets;
  Index count;
  Index length;
};

template <class Level>
struct OverlapKernels {
  /// Writes the patch less each channel's mean to `centered`, which may be the patch. Returns its squared
  /// length.
  static float center(const float* patch, Index channels, Index plane_size, float* centered, float* means);
  /// Copies a patch to contiguous memory.
  static void gather(const float* corner, const Runs& runs, float* patch);
  /// Adds weight · taper · (patch + mean) to a plane. Each line of `taper` is padded with zeros to whole
  /// cache lines, and the values after the patch are finite.
  static void add(const float* patch, float mean, float weight, const float* taper, const Runs& runs,
                  float* corner);
};

template <>
struct OverlapKernels<Avx512> : OverlapKernels<Avx2> {};

}  // namespace fewatoms::detail
