// Between the caller's images, of any size and in any units, and the maps that a local layer works on.
#pragma once

#include <utility>
#include <vector>

#include "fewatoms/local_network.hpp"
#include "runtime/buffer.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail::local {

/// Fills `means`, of shape `to`, with the means of near-equal blocks of `values`.
void block_means(const float* values, const MapShape& from, const MapShape& to, float* means);
void block_deviations(const float* values, const MapShape& from, const MapShape& to, const float* means,
                      float* deviations);

void put_shape(State& state, const char* name, const MapShape& shape);
MapShape shape_of(const State& state, const char* name);

/// A map is an image that is shrunk if it is large, and whose training values, but for wild ones, lie from −1
/// to 1. Its channels come last.
class Pixels {
 public:
  struct Scratch {
    Buffer<double> given, exact;
    Buffer<float> scaled;
  };

  /// Takes the units from the listed rows of X.
  Pixels(const LocalOptions& local, const Samples& X, const std::vector<Index>& rows, Job& job);
  Pixels(const LocalOptions& local, const State& state);

  const MapShape& image_shape() const { return image_; }
  const MapShape& map_shape() const { return map_; }

  void read(const Samples& X, Index row, float* map, Scratch& scratch) const;
  template <class T>
  void draw(const float* map, T* image) const;

  State state() const;

 private:
  /// The values of one image, channels last.
  const double* values_of(const Samples& X, Index row, Scratch& scratch) const;
  /// The range beyond which a value is wild, like that of a hot pixel.
  std::pair<double, double> sane_range(const Samples& X, const std::vector<Index>& rows, Job& job) const;
  /// Where value `at` of an image with its channels last lies in the caller's row.
  Index place_of(Index at) const {
    return channels_first_ ? at % image_.channels * (image_.height * image_.width) + at / image_.channels
                           : at;
  }

  MapShape image_;
  bool channels_first_;
  MapShape map_;
  double center_ = 0;
  double radius_ = 1;
};

}  // namespace fewatoms::detail::local
