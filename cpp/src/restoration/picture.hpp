// An image of any type and scale, read in parts as floats.
#pragma once

#include <functional>
#include <vector>

#include "fewatoms/patches.hpp"
#include "restoration/survey.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

/// Its channels are those of the image that can hold noise, with equal ones counted once. There may be none.
/// Their values are mapped into the range from −1 to 1, and then mixed if mix() was called.
class Picture {
 public:
  /// Checks every pixel.
  Picture(const Samples& image, Index channels, Job& job);

  const Samples& image() const { return image_; }
  Index height() const { return image_.rows; }
  Index width() const { return image_.cols / static_cast<Index>(surveys_.size()); }
  Index channels() const { return static_cast<Index>(scales_.size()); }
  bool has_gaps() const;
  /// How much of the image's own units make 1, before mixing.
  double unit(Index channel) const { return scales_[channel].unit; }
  /// Whether a value, before mixing, lies at an end of its channel's range.
  bool is_clipped(Index channel, float value) const {
    return value <= scales_[channel].lowest || value >= scales_[channel].highest;
  }

  /// From here on, a pixel is read as `mixing` times its mapped values.
  void mix(Matrix<double> mixing, Matrix<double> inverse);

  /// Square windows on one channel, made smaller where the image is.
  PatchGrid grid(Index side, Index stride) const;
  /// Copies whole lines into `planes`, channel after channel, with stand-ins where there is no data.
  void read(Index top, Index rows, float* planes, std::vector<double>& scratch) const;
  /// Up to `wanted` patches without gaps, from random places. accept(patch) may change a patch, and says
  /// whether to keep it.
  Matrix<float> sample(Index side, Index wanted, const std::function<bool(float*)>& accept, Job& job) const;
  /// Writes `planes`, one line as read() gives it, over the image's own `line`, in its units and range. Blank
  /// channels and values that stand for no data stay.
  void restore(MatrixView<const float> planes, double* line) const;

 private:
  struct Scale {
    Index source;  ///< The channel of the image.
    double middle;
    double unit;
    float lowest = 0;
    float highest = 0;

    float map(double value) const { return static_cast<float>((value - middle) * (1 / unit)); }
  };

  /// Reads a rectangle unmixed, with NaN for no data. Returns whether there is any.
  bool read_mapped(Index top, Index left, Index rows, Index cols, float* planes,
                   std::vector<double>& scratch) const;
  void apply_mixing(float* planes, Index plane_size) const;

  Samples image_;
  std::vector<ChannelSurvey> surveys_;
  std::vector<Scale> scales_;
  Matrix<double> mixing_;
  Matrix<double> inverse_;
};

}  // namespace fewatoms::detail
