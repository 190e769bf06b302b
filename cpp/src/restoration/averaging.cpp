#include "restoration/averaging.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fewatoms/shapes.hpp"

namespace fewatoms::detail {
namespace {

// An estimate is best in its middle.
float arch(Index i, Index size) {
  return static_cast<float>(
      std::sin(std::acos(-1.0) * static_cast<double>(i + 1) / static_cast<double>(size + 1)));
}

// Spreads each value over the `side` places from its own on, by the arch. Corners leave room for that.
void spread(float* plane, Index size, Index step, Index side) {
  if (side == 1) return;
  const std::vector<float> corners(plane, plane + size);
  std::fill_n(plane, size, 0.0F);
  for (Index i = 0; i < side; ++i) {
    const float height = arch(i, side);
    float* target = plane + i * step;
    for (Index j = 0; j < size - i * step; ++j) target[j] += height * corners[j];
  }
}

}  // namespace

Average::Average(const Field& like, const Point& window)
    : sums_(like.size(), like.channels()),
      weights_(like.size(), 1),
      window_(window, like),
      add_(dispatch([](auto level) { return &OverlapKernels<decltype(level)>::add; })) {
  for_each_line(window, [&](const Point& line) {
    for (Index x = 0; x < padded<float>(window[2]); ++x)
      taper_.push_back(
          x < window[2] ? arch(line[0], window[0]) * arch(line[1], window[1]) * arch(x, window[2]) : 0);
  });
}

void Average::run(Index stride, const Point& reach, const Estimate& estimate, Job& job) {
  constexpr double kFlopsPerPixel = 4e3;
  constexpr Index kFewestPerSide[kAxes] = {256, 16, 6};  // Patches along a block, by the number of axes.
  PatchAxis axes[kAxes];
  Point block;
  Point n_blocks;
  for (int a = 0; a < kAxes; ++a) {
    const Index side = window_.size()[a];
    axes[a] = {sums_.size()[a], side, std::min(stride, side), true};
    const Index apart = 2 * reach[a] + side + (a == kAxes - 1 ? kOverrun : 0);
    block[a] =
        std::max(ceil_div(apart, axes[a].stride), kFewestPerSide[count_axes(sums_.size()) - 1] / stride);
    n_blocks[a] = ceil_div(axes[a].count(), block[a]);
  }
  // Blocks that are even or odd along the same axes have a whole block between them.
  for (Index turn = 0; turn < Index{1} << kAxes; ++turn) {
    const Point parity = unravel(turn, {2, 2, 2});
    Point n_tasks;
    for (int a = 0; a < kAxes; ++a) n_tasks[a] = (n_blocks[a] + 1 - parity[a]) / 2;
    const double flops = kFlopsPerPixel * static_cast<double>(volume(sums_.size()));
    job.parallel_for(volume(n_tasks), flops, [&](Index task, int worker) {
      Box box{unravel(task, n_tasks), {}};
      for (int a = 0; a < kAxes; ++a) {
        box.corner[a] = (2 * box.corner[a] + parity[a]) * block[a];
        box.size[a] = std::min(block[a], axes[a].count() - box.corner[a]);
      }
      std::vector<Point> corners;
      corners.reserve(volume(box.size));
      for_each_line(box.size, [&](const Point& line) {
        for (Index x = 0; x < box.size[2]; ++x) {
          corners.push_back({axes[0].start(box.corner[0] + line[0]), axes[1].start(box.corner[1] + line[1]),
                             axes[2].start(box.corner[2] + x)});
        }
      });
      estimate(corners, worker);
    });
  }
}

void Average::add(Index offset, const float* patch, Index pitch, const float* means, float weight) {
  for (Index c = 0; c < sums_.channels(); ++c)
    add_(patch + c * pitch, means ? means[c] : 0, weight, taper_.data(), window_.runs(),
         sums_.plane(c) + offset);
  weights_.plane(0)[offset] += weight;
}

Field Average::take_mean() {
  float* weights = weights_.plane(0);
  for (int a = 0; a < kAxes; ++a) spread(weights, sums_.plane_size(), sums_.step(a), window_.size()[a]);
  for (Index c = 0; c < sums_.channels(); ++c) {
    std::transform(sums_.plane(c), sums_.plane(c + 1), weights, sums_.plane(c),
                   [](float sum, float weight) { return weight > 0 ? sum / weight : 0; });
  }
  return std::move(sums_);
}

}  // namespace fewatoms::detail
