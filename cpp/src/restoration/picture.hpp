// A signal, image or volume of any type and scale, read in parts as floats.
#pragma once

#include <functional>
#include <vector>

#include "restoration/growth.hpp"
#include "restoration/survey.hpp"

namespace fewatoms::detail {

/// Its channels are those of the source that are not blank, with equal ones counted once. There may be none.
/// Their values are mapped into the range from −1 to 1, then evened out and mixed if that was asked for.
class Picture {
 public:
  /// Checks every pixel.
  Picture(const Source& source, Job& job);

  const Source& source() const { return source_; }
  const Point& size() const { return source_.size(); }
  Index channels() const { return static_cast<Index>(scales_.size()); }
  bool has_gaps() const;
  /// How much of the image's own units make 1, before mixing.
  double unit(Index channel) const { return scales_[channel].unit; }
  /// The ends of a channel's range, before mixing.
  float lowest(Index channel) const { return scales_[channel].map(surveys_[scales_[channel].source].lowest); }
  float highest(Index channel) const {
    return scales_[channel].map(surveys_[scales_[channel].source].highest);
  }

  void even_out(Index channel, const Growth& growth) { scales_[channel].growth = growth; }
  /// From here on, a pixel is read as `mixing` times its values.
  void mix(Matrix<double> mixing, Matrix<double> inverse);

  /// Unmixed, with NaN where there is no data.
  Field read_unmixed(const Box& box) const;
  /// With stand-ins where there is no data.
  Field read(const Box& box) const;
  /// Up to `wanted` patches without gaps, from random places. accept(patch) may change a patch, and says
  /// whether to keep it.
  Matrix<float> sample(const Point& window, Index wanted, const std::function<bool(float*)>& accept,
                       Job& job) const;
  /// Writes `count` pixels of `field`, from `place` on, over the source's own `pixels`, in its units and
  /// range. If the source says which are known, the others change. If not, all do but blank channels and no
  /// data.
  void restore(const Field& field, const Point& place, Index count, double* pixels) const;

 private:
  struct Scale {
    Index source;  ///< The channel of the image.
    double middle;
    double unit;
    Growth growth = {};

    float map(double value) const {
      return static_cast<float>(growth.even_out(static_cast<float>((value - middle) * (1 / unit))));
    }
  };

  /// Maps `count` of the source's pixels into planes that lie `plane_size` apart. Returns whether any is a
  /// gap.
  bool map(const double* pixels, Index count, float* planes, Index plane_size) const;

  Source source_;
  std::vector<ChannelSurvey> surveys_;
  std::vector<Scale> scales_;
  Matrix<double> mixing_;
  Matrix<double> inverse_;
};

}  // namespace fewatoms::detail
