// Restoring a picture of any size in bounded memory.
#pragma once

#include <functional>

#include "restoration/picture.hpp"

namespace fewatoms::detail {

/// Restores one box of the picture, as if nothing lay beyond it.
using Restore = std::function<Field(const Box& box)>;

/// Takes some pixels in the source's own units, for a row of the result from a column on.
using Write = std::function<void(Index row, Index col, const std::vector<double>& values)>;

/// Refuses a result that does not have the image's shape.
template <class Pixel>
Write writer_of(MatrixView<Pixel> result, const Samples& image);

/// Cuts the picture into tiles, restores each with a margin of at least `margin`, and writes its inside.
/// Without `restore` it copies the source. Each tile is worth `steps` units of progress, which `restore`
/// counts.
void restore_tiles(const Picture& picture, Index margin, const char* stage, Index steps,
                   const Restore& restore, const Write& write, Job& job);

}  // namespace fewatoms::detail
