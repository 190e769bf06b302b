// The weighted mean of overlapping estimates of patches.
#pragma once

#include <functional>
#include <vector>

#include "restoration/field.hpp"
#include "runtime/job.hpp"
#include "simd/level.hpp"

namespace fewatoms::detail {

class Average {
 public:
  /// Estimates the patches with these corners, and adds them.
  using Estimate = std::function<void(const std::vector<Point>& corners, int worker)>;

  /// For a field of the same shape as `like`.
  Average(const Field& like, const Point& window);

  const Window& window() const { return window_; }

  /// Hands out every stride-th patch, with the last ones flush with the edges. Estimates may land up to
  /// `reach` away. Threads work only on patches too far apart to meet, so the order of summing is fixed.
  void run(Index stride, const Point& reach, const Estimate& estimate, Job& job);
  /// Adds a patch whose channels lie `pitch` apart, plus their means if given, at the offset of its corner.
  void add(Index offset, const float* patch, Index pitch, const float* means, float weight);
  /// Ends the use of this object. Pixels without an estimate are zero.
  Field take_mean();

 private:
  Field sums_;
  Field weights_;  ///< At the corners, until the end.
  Window window_;
  std::vector<float> taper_;
  decltype(&OverlapKernels<Baseline>::add) add_;
};

}  // namespace fewatoms::detail
