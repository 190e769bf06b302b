#include "restoration/tiles.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "input/results.hpp"

namespace fewatoms::detail {
namespace {

// By the number of axes. Larger tiles waste less on their margins.
constexpr Index kLongestSide[kAxes] = {Index{1} << 18, 1024, 160};

template <class Pixel>
Pixel to_pixel(double value) {
  if constexpr (std::is_integral_v<Pixel>) {
    return static_cast<Pixel>(std::lrint(std::clamp<double>(value, 0, std::numeric_limits<Pixel>::max())));
  } else {
    return static_cast<Pixel>(value);
  }
}

}  // namespace

template <class Pixel>
Write writer_of(MatrixView<Pixel> result, const Samples& image) {
  require_shape(result, image.rows, image.cols, "result");
  return [result](Index row, Index col, const std::vector<double>& values) {
    std::transform(values.begin(), values.end(), &result(row, col), to_pixel<Pixel>);
  };
}

template Write writer_of(MatrixView<std::uint8_t>, const Samples&);
template Write writer_of(MatrixView<std::uint16_t>, const Samples&);
template Write writer_of(MatrixView<float>, const Samples&);
template Write writer_of(MatrixView<double>, const Samples&);

void restore_tiles(const Picture& picture, Index margin, const char* stage, Index steps,
                   const Restore& restore, const Write& write, Job& job) {
  const Source& source = picture.source();
  const Point& size = source.size();
  Point n_tiles;
  for (int a = 0; a < kAxes; ++a) n_tiles[a] = ceil_div(size[a], kLongestSide[count_axes(size) - 1]);
  job.begin(stage, volume(n_tiles) * steps);
  std::vector<std::vector<double>> scratch(job.threads());
  for (Index number = 0; number < volume(n_tiles); ++number) {
    const Point tile = unravel(number, n_tiles);
    Box inner;
    Box outer;
    for (int a = 0; a < kAxes; ++a) {
      const Index side = ceil_div(size[a], n_tiles[a]);
      inner.corner[a] = std::min(tile[a] * side, size[a]);
      inner.size[a] = std::min(side, size[a] - inner.corner[a]);
      outer.corner[a] = std::max<Index>(0, inner.corner[a] - margin);
      outer.size[a] = std::min(size[a], inner.corner[a] + side + margin) - outer.corner[a];
    }
    const Field field = restore ? restore(outer) : Field();
    const Point lines{inner.size[0], inner.size[1], 1};
    job.parallel_for(volume(lines), 100 * static_cast<double>(volume(inner.size)),
                     [&](Index line, int worker) {
                       Point place = unravel(line, lines);
                       Point in_field;
                       for (int a = 0; a < kAxes; ++a) {
                         place[a] += inner.corner[a];
                         in_field[a] = place[a] - outer.corner[a];
                       }
                       std::vector<double>& pixels = scratch[worker];
                       source.read({place, {1, 1, inner.size[2]}}, pixels);
                       if (restore) picture.restore(field, in_field, inner.size[2], pixels.data());
                       write(source.row_of(place), place[2] * source.channels(), pixels);
                     });
  }
}

}  // namespace fewatoms::detail
