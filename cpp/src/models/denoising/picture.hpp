// An image of any type and scale, read in parts as floats.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "fewatoms/patches.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// Values are mapped so that the image's range runs from −1 to 1.
class Picture {
 public:
  /// Checks every pixel.
  Picture(const Samples& image, Index channels, Job& job);

  Index height() const { return image_.rows; }
  Index width() const { return image_.cols / channels_; }
  Index channels() const { return channels_; }
  /// How much of the image's own units make 1. Zero for a constant image.
  double unit() const { return unit_; }
  /// A mapped value in the image's own units and range.
  double restore(double value) const {
    return std::min(std::max(middle_ + value * unit_, lowest_), highest_);
  }

  /// Square windows on one channel, made smaller where the image is.
  PatchGrid grid(Index side, Index stride) const;
  /// Copies a rectangle into `planes`, channel after channel.
  void read(Index top, Index left, Index rows, Index cols, float* planes, std::vector<double>& scratch) const;
  /// Up to `wanted` patches from random places. accept(patch) may change a patch, and says whether to keep
  /// it.
  Matrix<float> sample(Index side, Index wanted, const std::function<bool(float*)>& accept, Job& job) const;

 private:
  Samples image_;
  Index channels_;
  double lowest_ = 0;
  double highest_ = 0;
  double middle_ = 0;
  double unit_ = 0;
};

/// The noise's standard deviation, in mapped units.
double noise_level(const Picture& picture, int n_threads, Job& job);

}  // namespace fewatoms::detail
