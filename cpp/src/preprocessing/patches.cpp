#include "preprocessing/patch_cutting.hpp"

#include "fewatoms/patches.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <type_traits>
#include <vector>

#include "input/results.hpp"
#include "input/samples.hpp"
#include "runtime/buffer.hpp"
#include "runtime/check.hpp"
#include "runtime/shuffle.hpp"

namespace fewatoms {
namespace {

using detail::Buffer;
using detail::ceil_div;
using detail::Job;
using detail::require;

constexpr Index kTaskValues = 65536;
constexpr Index kCachedValues = 4096;  // What stays in the first-level cache.
constexpr double kMaxCount = 0x1p60;
constexpr const char* kTooLargeToSubtract = "patches has values too large to subtract";

template <class T>
double copying_cost(MatrixView<T> matrix) {
  return 16 * static_cast<double>(matrix.rows) * static_cast<double>(matrix.cols);
}

Index count_patches(const Samples& images, const VolumeGrid& grid) {
  validate(grid);
  detail::require_dense(images, "images");
  detail::require_width(images, grid.image_size(), "images");
  require(static_cast<double>(images.rows) * static_cast<double>(grid.n_patches()) < kMaxCount,
          "images have too many patches");
  return images.rows * grid.n_patches();
}

// A pixel of one of the images.
struct Corner {
  Index image;
  Index z;
  Index y;
  Index x;
};

Index line_bytes(const Samples& images, const PatchGrid& grid) {
  return grid.across.size * grid.channels * images.col_bytes;
}

const char* address_of(const Samples& images, const PatchGrid& grid, Corner corner) {
  return static_cast<const char*>(images.data) + corner.image * images.row_bytes +
         (corner.z * grid.down.size + corner.y) * line_bytes(images, grid) +
         corner.x * grid.channels * images.col_bytes;
}

// Converts target.rows lines of one image, from the corner on.
template <class T>
void read_region(const Samples& images, const PatchGrid& grid, Corner corner, MatrixView<T> target) {
  Samples region = images;
  region.row_bytes = line_bytes(images, grid);
  region.data = address_of(images, grid, corner);
  region.rows = target.rows;
  region.cols = target.cols;
  if (!detail::convert_rows(region, target)) detail::refuse_row<T>(images, corner.image, "images");
}

// The lines of a patch are too short to convert one by one. This copies them as they are stored, in chunks of
// a fixed size, and converts all at once. Returns false if it cannot, or if a value is not finite.
template <class T>
bool gather_patches(const Samples& images, const PatchGrid& grid, const Corner* corners,
                    Buffer<char>& scratch, MatrixView<T> patches) {
  if (images.col_bytes != element_size(images.type)) return false;
  const Index run = grid.across.window * grid.channels * images.col_bytes;
  const Index step = line_bytes(images, grid);
  const Index n_lines = grid.down.window;
  Samples gathered = images;
  gathered.rows = patches.rows;
  gathered.cols = patches.cols;
  gathered.row_bytes = n_lines * run;
  char* target = scratch.reserve(gathered.rows * gathered.row_bytes);
  gathered.data = target;
  const auto copy_in = [&](auto chunk) {
    for (Index i = 0; i < patches.rows; ++i) {
      const char* source = address_of(images, grid, corners[i]);
      for (Index line = 0; line < n_lines; ++line, target += run) {
        const char* from = source + line * step;
        for (Index j = 0; j < run - chunk; j += chunk) std::memcpy(target + j, from + j, chunk);
        std::memcpy(target + run - chunk, from + run - chunk, chunk);
      }
    }
  };
  if (run >= 16) {
    copy_in(std::integral_constant<Index, 16>());
  } else if (run >= 4) {
    copy_in(std::integral_constant<Index, 4>());
  } else {
    copy_in(std::integral_constant<Index, 1>());
  }
  return detail::convert_rows(gathered, patches);
}

template <class T>
void read_patches(const Samples& images, const PatchGrid& grid, const Corner* corners, Buffer<char>& scratch,
                  MatrixView<T> patches) {
  if (gather_patches(images, grid, corners, scratch, patches)) return;
  for (Index i = 0; i < patches.rows; ++i)
    read_region(images, grid, corners[i],
                MatrixView<T>(patches.row(i), grid.down.window, grid.across.window * grid.channels));
}

// Cuts out patch rows [first, first + count) of one slice.
template <class T>
void extract_band(const Samples& images, Index image, Index z, const PatchGrid& grid, Index first,
                  Index count, Buffer<T>& scratch, MatrixView<T> patches) {
  const Index top = grid.down.start(first);
  const Index line = grid.across.size * grid.channels;
  PatchGrid band = grid;
  band.down.size = grid.down.start(first + count - 1) + grid.down.window - top;
  T* pixels = scratch.reserve(band.image_size());
  read_region(images, grid, {image, z, top, 0}, MatrixView<T>(pixels, band.down.size, line));
  detail::copy_patches(pixels, band, 0, patches);
}

// How many windows lie over each position.
std::vector<Index> coverage(const PatchAxis& axis) {
  std::vector<Index> counts(axis.size + 1);
  for (Index i = 0; i < axis.count(); ++i) {
    ++counts[axis.start(i)];
    --counts[axis.start(i) + axis.window];
  }
  counts.pop_back();
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return counts;
}

Index count_covered(const PatchAxis& axis) {
  const Index last = axis.count() - 1;
  if (last == 0) return axis.window;
  return axis.window + (last - 1) * std::min(axis.stride, axis.window) +
         std::min(axis.start(last) - axis.start(last - 1), axis.window);
}

// Averages patches into a band of lines. Each pixel is its first value plus the mean difference of the others
// from that, so patches that agree rebuild it exactly.
template <class T>
class Averager {
 public:
  Averager(const Samples& patches, const VolumeGrid& grid)
      : patches_(patches),
        grid_(grid.slice),
        deep_(grid.deep),
        down_(coverage(grid_.down)),
        across_(coverage(grid_.across)) {}

  void fill(Index image, Index z, Index top, MatrixView<T> lines, Job& job) const {
    Matrix<T> differences(lines.rows, lines.cols);
    std::vector<Index> filled(lines.rows);  // Patches arrive from the left, so a prefix of each line is set.
    Index n_deep = 0;
    for (Index i = std::max<Index>(0, z - deep_.window) / deep_.stride;
         i < deep_.count() && deep_.start(i) <= z; ++i) {
      const Index depth = z - deep_.start(i);
      if (depth >= deep_.window) continue;
      Samples slices = patches_;
      slices.cols = grid_.patch_size();
      slices.data = static_cast<const char*>(slices.data) + depth * slices.cols * slices.col_bytes;
      add(slices, (image * deep_.count() + i) * grid_.n_patches(), top, lines, differences, filled, job);
      ++n_deep;
    }
    for (Index i = 0; i < lines.rows; ++i)
      finish_line(n_deep * down_[top + i], differences.row(i), lines.row(i));
  }

 private:
  // Adds the patches of one slice, which are the rows of `slices` from `first` on.
  void add(const Samples& slices, Index first, Index top, MatrixView<T> lines, Matrix<T>& differences,
           std::vector<Index>& filled, Job& job) const {
    const PatchAxis& down = grid_.down;
    const Index run = grid_.across.window * grid_.channels;
    Matrix<T> patch(1, slices.cols);
    for (Index y = std::max<Index>(0, top - down.window) / down.stride; y < down.count(); ++y) {
      const Index start = down.start(y) - top;
      if (start >= lines.rows) break;
      if (grid_.across.count() > 1 || y % 1024 == 0) job.checkpoint();
      for (Index x = 0; start + down.window > 0 && x < grid_.across.count(); ++x) {
        detail::read_rows(slices, first + y * grid_.across.count() + x, patch.view(), "patches");
        const Index left = grid_.across.start(x) * grid_.channels;
        for (Index i = std::max<Index>(0, start); i < std::min(lines.rows, start + down.window); ++i) {
          const T* values = patch.row(0) + (i - start) * run;
          T* base = lines.row(i) + left;
          T* difference = differences.row(i) + left;
          const Index n_set = std::clamp<Index>(filled[i] - left, 0, run);
          for (Index j = 0; j < n_set; ++j) difference[j] += values[j] - base[j];
          std::copy(values + n_set, values + run, base + n_set);
          filled[i] = std::max(filled[i], left + run);
        }
      }
    }
  }

  void finish_line(Index n_down, const T* differences, T* line) const {
    for (const Index n_across : across_) {
      const auto count = static_cast<T>(n_down * n_across);
      for (Index c = 0; c < grid_.channels; ++c, ++line, ++differences) {
        *line = count > 0 ? *line + *differences / count : std::numeric_limits<T>::quiet_NaN();
        require(count == 0 || std::isfinite(*line), kTooLargeToSubtract);
      }
    }
  }

  const Samples& patches_;
  const PatchGrid& grid_;
  const PatchAxis& deep_;
  std::vector<Index> down_;
  std::vector<Index> across_;
};

}  // namespace

void validate(const VolumeGrid& grid) {
  require(grid.slice.channels > 0, "images must have at least one channel");
  auto values = static_cast<double>(grid.slice.channels);
  for (const PatchAxis& axis : {grid.deep, grid.slice.down, grid.slice.across}) {
    require(axis.window > 0, "window must be at least 1, got ", axis.window);
    require(axis.stride > 0 && static_cast<double>(axis.stride) < kMaxCount,
            "stride must be from 1 to 2^60, got ", axis.stride);
    require(axis.window <= axis.size, "window of ", axis.window, " does not fit an axis of size ", axis.size);
    values *= static_cast<double>(axis.size);
  }
  require(values < kMaxCount, "images are too large");
}

Index count_uncovered(const VolumeGrid& grid) {
  validate(grid);
  return grid.image_size() / grid.slice.channels -
         count_covered(grid.deep) * count_covered(grid.slice.down) * count_covered(grid.slice.across);
}

template <class T>
void extract_patches(const Samples& images, const VolumeGrid& grid, MatrixView<T> patches,
                     const Execution& execution) {
  detail::require_shape(patches, count_patches(images, grid), grid.patch_size(), "patches");
  Job job(execution);
  std::vector<Buffer<T>> scratch(job.threads());
  const PatchGrid& slice = grid.slice;
  const PatchAxis& deep = grid.deep;
  const Index across = slice.across.count();
  const Index band = ceil_div(kTaskValues, across * patches.cols);
  const Index n_bands = ceil_div(slice.down.count(), band);
  job.parallel_for(images.rows * deep.count() * n_bands, copying_cost(patches), [&](Index task, int worker) {
    const Index slab = task / n_bands;
    const Index first = task % n_bands * band;
    const Index count = std::min(band, slice.down.count() - first);
    const MatrixView<T> rows = patches.middle_rows(slab * slice.n_patches() + first * across, count * across);
    for (Index z = 0; z < deep.window; ++z) {
      extract_band(images, slab / deep.count(), deep.start(slab % deep.count()) + z, slice, first, count,
                   scratch[worker], rows.middle_cols(z * slice.patch_size(), slice.patch_size()));
    }
  });
}

template <class T>
void sample_patches(const Samples& images, const VolumeGrid& grid, std::uint64_t seed, MatrixView<T> patches,
                    const Execution& execution) {
  const Index total = count_patches(images, grid);
  require(patches.rows <= total, "n_patches is ", patches.rows, ", but the images have only ", total);
  detail::require_shape(patches, patches.rows, grid.patch_size(), "patches");
  Job job(execution);
  detail::Random random{seed};
  const detail::Shuffle order(total, random);
  const PatchGrid& slice = grid.slice;
  const Index per_slab = slice.n_patches();
  const Index n_slabs = grid.deep.count();
  const Index across = slice.across.count();
  constexpr Index kMostRows = 128;
  std::vector<Buffer<char>> scratch(job.threads());
  const Index block = std::min(kMostRows, ceil_div(kCachedValues, patches.cols));
  job.parallel_blocks(
      patches.rows, block, 2 * copying_cost(patches), [&](Index first, Index count, int worker) {
        // In loops of their own, the draws overlap each other, and so do the reads.
        Index drawn[kMostRows];
        Corner corners[kMostRows];
        order.fill(first, count, drawn);
        for (Index i = 0; i < count; ++i) {
          const Index slab = drawn[i] / per_slab;
          const Index place = drawn[i] % per_slab;
          corners[i] = {slab / n_slabs, grid.deep.start(slab % n_slabs), slice.down.start(place / across),
                        slice.across.start(place % across)};
        }
        for (Index z = 0; z < grid.deep.window; ++z) {
          read_patches(
              images, slice, corners, scratch[worker],
              patches.middle_rows(first, count).middle_cols(z * slice.patch_size(), slice.patch_size()));
          for (Index i = 0; i < count; ++i) ++corners[i].z;
        }
      });
}

template <class T>
void rebuild_images(const Samples& patches, const VolumeGrid& grid, MatrixView<T> images,
                    const Execution& execution) {
  const Index total = count_patches(images, grid);
  detail::require_width(patches, grid.patch_size(), "patches");
  if (grid.deep.window > 1) detail::require_dense(patches, "patches");
  require(patches.rows == total, "patches has ", patches.rows, " rows, but the images have ", total,
          " patches");
  Job job(execution);
  const Averager<T> averager(patches, grid);
  const PatchAxis& down = grid.slice.down;
  const Index line = grid.slice.across.size * grid.slice.channels;
  // Patches across a band's edge are read twice, so bands are several windows high.
  const Index band = std::max(8 * down.window, kTaskValues / (line * down.window));
  const Index n_bands = ceil_div(down.size, band);
  const double flops = 16 * static_cast<double>(total) * static_cast<double>(patches.cols);
  job.parallel_for(images.rows * grid.deep.size * n_bands, flops, [&](Index task, int) {
    const Index image = task / n_bands / grid.deep.size;
    const Index z = task / n_bands % grid.deep.size;
    const Index top = task % n_bands * band;
    averager.fill(image, z, top,
                  {images.row(image) + (z * down.size + top) * line, std::min(band, down.size - top), line},
                  job);
  });
}

template <class T>
void normalize_contrast(const Samples& patches, double epsilon, MatrixView<T> result,
                        const Execution& execution) {
  detail::require_valid(patches, "patches");
  detail::require_shape(result, patches.rows, patches.cols, "result");
  require(epsilon >= 0 && std::isfinite(epsilon), "epsilon must be finite and not negative, got ", epsilon);
  Job job(execution);
  std::vector<Buffer<T>> scratch(job.threads());
  job.parallel_blocks(
      result.rows, ceil_div(kCachedValues, result.cols), copying_cost(result),
      [&](Index first, Index count, int worker) {
        const MatrixView<T> rows(scratch[worker].reserve(count * result.cols), count, result.cols);
        detail::read_rows(patches, first, rows, "patches");
        detail::normalize_patches(rows, epsilon);
        require(detail::convert_rows(rows, result.middle_rows(first, count)), kTooLargeToSubtract);
      });
}

#define FEWATOMS_INSTANTIATE(T)                                                                      \
  template void extract_patches(const Samples&, const VolumeGrid&, MatrixView<T>, const Execution&); \
  template void sample_patches(const Samples&, const VolumeGrid&, std::uint64_t, MatrixView<T>,      \
                               const Execution&);                                                    \
  template void rebuild_images(const Samples&, const VolumeGrid&, MatrixView<T>, const Execution&);  \
  template void normalize_contrast(const Samples&, double, MatrixView<T>, const Execution&);
FEWATOMS_INSTANTIATE(float)
FEWATOMS_INSTANTIATE(double)
#undef FEWATOMS_INSTANTIATE

}  // namespace fewatoms
