// The vector loops that find patches alike and filter a stack of them.
#pragma once

#include "restoration/overlap.hpp"

namespace fewatoms::detail {

/// Where to look for patches like one: a run of corners on each of some lines. Offsets count from the start
/// of a plane.
struct Search {
  const float* planes;
  Index n_planes;
  Index plane_size;
  Runs patch;
  Index own;
  Runs corners;
  const float* damage;  ///< If not null, a plane whose value at a corner adds to the squared distance,
  float penalty;        ///< times this.
};

/// Patches as rows, in which each channel starts a multiple of `pitch` values in. There is room for more
/// rows, up to a multiple of kOverrun.
struct Stack {
  float* values;
  Index count;
  Index channels;
  Index plane_size;
  Index pitch;  ///< The plane's size, in whole vectors.

  float* at(Index row, Index channel) const { return values + (row * channels + channel) * pitch; }
};

/// The variance of the noise, though at most `most_share` times that of a stack's own values.
struct Ridge {
  float variance;
  float most_share = 0;  ///< 0 for no limit.
};

template <class Level>
struct StackKernels {
  static Index pitch_for(Index plane_size);
  /// Writes the offsets of the `count` nearest patches, the patch's own first. There must be so many.
  static void find_nearest(const Search& search, Index count, Index* nearest, Buffer<float>& scratch);
  /// Finds the mix of the guide's rows that would best give each of them back under this noise,
  /// and replaces it by that mix of the noisy rows, which are spoiled. `gains` gets the share of the noise
  /// that each keeps.
  static void filter(const Stack& guide, const Stack& noisy, const Ridge& ridge, float* gains,
                     Buffer<float>& scratch);
};

}  // namespace fewatoms::detail
