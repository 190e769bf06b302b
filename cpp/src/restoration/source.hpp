// The caller's signal, image or volume, read a box at a time.
#pragma once

#include <vector>

#include "fewatoms/coding.hpp"
#include "fewatoms/denoise.hpp"
#include "restoration/field.hpp"

namespace fewatoms::detail {

class Source {
 public:
  /// Refuses wrong shapes. `known` has a value for each of the image's, or for each pixel.
  Source(const Samples& image, const ImageLayout& layout, const Known& known = {});

  const Point& size() const { return size_; }
  Index channels() const { return channels_; }
  bool has_known() const { return known_.has_value(); }
  /// The row of the image in which a place lies.
  Index row_of(const Point& place) const { return place[0] * size_[1] + place[1]; }

  /// The box's pixels in order, with their channels side by side. What is not known is NaN.
  void read(const Box& box, std::vector<double>& pixels) const;

 private:
  void convert(const Samples& samples, const Box& box, std::vector<double>& values) const;

  Samples image_;
  Known known_;
  Point size_ = {};
  Index channels_;
};

}  // namespace fewatoms::detail
