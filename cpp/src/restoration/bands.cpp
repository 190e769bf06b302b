#include "restoration/bands.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "restoration/overlap.hpp"
#include "runtime/buffer.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

namespace {

constexpr Index kMostBands = 32;  // Bounds the memory on machines with many processors.

}  // namespace

Band::Band(const PatchGrid& grid, Index channels)
    : window_height_(grid.down.window),
      window_width_(grid.across.window),
      width_(grid.across.size),
      channels_(channels),
      ones_(grid.patch_size(), 1) {
  // An estimate is best in its middle.
  const auto arch = [](Index i, Index size) {
    return std::sin(std::acos(-1.0) * static_cast<double>(i + 1) / static_cast<double>(size + 1));
  };
  for (Index i = 0; i < window_height_; ++i) {
    for (Index j = 0; j < window_width_; ++j)
      taper_.push_back(static_cast<float>(arch(i, window_height_) * arch(j, window_width_)));
  }
}

void Band::reset(Index top, Index height) {
  top_ = top;
  height_ = height;
  sums_.assign(height * (channels_ + 1) * width_, 0);
}

void Band::add(Index y, Index x, const float* patch, const float* means, float weight) {
  const Index stride = (channels_ + 1) * width_;
  MatrixView<float> target(sums_.data() + (y - top_) * stride + x, window_height_, window_width_, stride);
  dispatch([&](auto level) {
    using Kernels = OverlapKernels<decltype(level)>;
    for (Index c = 0; c < channels_; ++c, target.data += width_) {
      Kernels::add(patch + c * window_height_ * window_width_, means ? means[c] : 0, weight, taper_.data(),
                   target);
    }
    Kernels::add(ones_.data(), 0, weight, taper_.data(), target);
  });
}

Estimator::Estimator(const PatchGrid& grid, Index channels, Index reach, Fill fill, const Job& job)
    : grid_(grid),
      channels_(channels),
      reach_(reach),
      fill_(std::move(fill)),
      band_rows_(std::max<Index>(6, 512 / grid.across.count())),
      bands_(std::min(kMostBands, Index{4} * job.threads()), Band(grid, channels)) {}

Index Estimator::step_rows() const {
  return std::min(band_rows_ * static_cast<Index>(bands_.size()), grid_.down.count() - next_row_);
}

Index Estimator::n_final() const {
  return is_done() ? grid_.down.size : std::max<Index>(0, grid_.down.start(next_row_) - reach_);
}

Index Estimator::next_end() const {
  return std::min(grid_.down.size,
                  grid_.down.start(next_row_ + step_rows() - 1) + grid_.down.window + reach_);
}

void Estimator::step(Job& job) {
  constexpr double kFlopsPerPatch = 3e4;
  const PatchAxis& down = grid_.down;
  const Index rows = step_rows();
  const double flops = kFlopsPerPatch * static_cast<double>(rows * grid_.across.count());
  job.parallel_blocks(rows, band_rows_, flops, [&](Index first, Index count, int worker) {
    const Index row = next_row_ + first;
    const Index top = std::max<Index>(0, down.start(row) - reach_);
    Band& band = bands_[first / band_rows_];
    band.reset(top, std::min(down.size, down.start(row + count - 1) + down.window + reach_) - top);
    fill_(row, count, band, worker);
  });
  const Index length = (channels_ + 1) * grid_.across.size;
  lines_.resize(next_end() - top_, std::vector<float>(length));
  for (Index i = 0; i < ceil_div(rows, band_rows_); ++i) {
    const Band& band = bands_[i];
    for (Index y = 0; y < band.height_; ++y) {
      std::vector<float>& line = lines_[band.top_ + y - top_];
      std::transform(line.begin(), line.end(), band.sums_.data() + y * length, line.begin(), std::plus<>());
    }
  }
  next_row_ += rows;
}

void Estimator::read(Index top, Index rows, float* planes) const {
  const Index width = grid_.across.size;
  for (Index c = 0; c < channels_; ++c) {
    for (Index y = top; y < top + rows; ++y, planes += width) {
      const float* line = lines_[y - top_].data();
      std::transform(line + c * width, line + (c + 1) * width, line + channels_ * width, planes,
                     std::divides<>());
    }
  }
}

void Estimator::drop_above(Index line) {
  for (; top_ < line; ++top_) lines_.pop_front();
}

}  // namespace fewatoms::detail
