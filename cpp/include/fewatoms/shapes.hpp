// The geometry of patches, maps and pooling.
#pragma once

#include <cstdint>

#include "fewatoms/views.hpp"

namespace fewatoms {

/// Where the windows lie along one axis.
struct PatchAxis {
  Index size = 1;
  Index window = 1;
  Index stride = 1;
  /// Adds a last window, flush with the end, where the stride would leave a remainder.
  bool flush = false;

  Index count() const {
    const Index room = size - window;
    return room / stride + (flush && room % stride != 0 ? 2 : 1);
  }
  Index start(Index i) const { return i * stride < size - window ? i * stride : size - window; }
};

/// Patches are numbered row by row. A series has time as its `down` axis, and the default `across`.
struct PatchGrid {
  PatchAxis down;
  PatchAxis across;
  Index channels = 1;

  Index n_patches() const { return down.count() * across.count(); }
  Index patch_size() const { return down.window * across.window * channels; }
  Index image_size() const { return down.size * across.size * channels; }
};

struct Extent {
  Index height = 1;
  Index width = 1;
};

struct MapShape {
  Index height = 1;
  Index width = 1;
  Index channels = 1;

  Index size() const { return height * width * channels; }
};

enum class Pooling : std::uint8_t {
  kMax,       ///< The signed maximum, zeros included.
  kMean,      ///< The mean over the cell.
  kBilinear,  ///< A mean in which each position is shared between the cells whose centres surround it.
};

}  // namespace fewatoms
