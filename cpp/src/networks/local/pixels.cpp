#include "networks/local/pixels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "input/samples.hpp"
#include "networks/deep/geometry.hpp"
#include "networks/quantile.hpp"
#include "runtime/check.hpp"
#include "runtime/random.hpp"

namespace fewatoms::detail::local {
namespace {

// Windows must lie at every position, as a cell stops winning when its window moves by a pixel. So a large
// image is shrunk instead, by the least whole factor that leaves this many pixels.
MapShape shrunk(const MapShape& image) {
  constexpr double kMostPixels = 64 * 64;
  constexpr Index kLeastSide = 16;
  const auto factor =
      static_cast<Index>(std::ceil(std::sqrt(static_cast<double>(image.height * image.width) / kMostPixels)));
  const auto side = [&](Index size) { return std::max(size / factor, std::min(size, kLeastSide)); };
  return {side(image.height), side(image.width), image.channels};
}

// Calls visit(index in `small`, index in `large`, 1 / pixels in the block) for each value of `large`.
template <class Visit>
void for_each_value(const MapShape& large, const MapShape& small, const Visit& visit) {
  for (Index row = 0; row < small.height; ++row) {
    const Index top = row * large.height / small.height;
    const Index bottom = (row + 1) * large.height / small.height;
    for (Index col = 0; col < small.width; ++col) {
      const Index left = col * large.width / small.width;
      const Index right = (col + 1) * large.width / small.width;
      const float share = 1 / static_cast<float>((bottom - top) * (right - left));
      for (Index c = 0; c < small.channels; ++c) {
        const Index block = (row * small.width + col) * small.channels + c;
        for (Index y = top; y < bottom; ++y) {
          for (Index x = left; x < right; ++x)
            visit(block, (y * large.width + x) * large.channels + c, share);
        }
      }
    }
  }
}

// How far from `level` the values of some 2×2 block all lie, at most. No lone pixel or line reaches beyond
// it.
double reach_of_blocks(const double* values, const MapShape& image, double level) {
  const auto gap = [&](Index at) { return std::abs(values[at] / 2 - level / 2); };
  const Index across = image.channels;
  const Index down = image.width * image.channels;
  double reach = 0;
  for (Index top = 0; top + down < image.size(); top += down) {
    for (Index at = top; at + across < top + down; ++at)
      reach = std::max(reach, std::min({gap(at), gap(at + across), gap(at + down), gap(at + down + across)}));
  }
  return 2 * reach;
}

// A value far outside the map's range keeps its sign and its order, but cannot outweigh a whole image.
double tamed(double value) {
  constexpr double kKnee = 1.5;
  const double excess = std::min(std::abs(value), std::numeric_limits<double>::max()) - kKnee;
  return excess > 0 ? std::copysign(kKnee + std::log1p(std::log1p(excess)), value) : value;
}

}  // namespace

void block_means(const float* values, const MapShape& from, const MapShape& to, float* means) {
  std::fill_n(means, to.size(), 0.0F);
  for_each_value(from, to, [&](Index block, Index at, float share) { means[block] += share * values[at]; });
}

void block_deviations(const float* values, const MapShape& from, const MapShape& to, const float* means,
                      float* deviations) {
  std::fill_n(deviations, to.size(), 0.0F);
  for_each_value(from, to, [&](Index block, Index at, float share) {
    deviations[block] += share * (values[at] - means[block]) * (values[at] - means[block]);
  });
  std::transform(deviations, deviations + to.size(), deviations,
                 [](float square) { return std::sqrt(square); });
}

void put_shape(State& state, const char* name, const MapShape& shape) {
  state.put_vector<std::int64_t>(name, {shape.height, shape.width, shape.channels});
}

MapShape shape_of(const State& state, const char* name) {
  const auto sizes = state.vector<std::int64_t>(name, 3);
  const MapShape shape{sizes[0], sizes[1], sizes[2]};
  deep::validate(shape);
  return shape;
}

const double* Pixels::values_of(const Samples& X, Index row, Scratch& scratch) const {
  double* given = scratch.given.reserve(X.cols);
  read_rows<double>(X, row, {given, 1, X.cols}, "X");
  if (!channels_first_) return given;
  double* values = scratch.exact.reserve(X.cols);
  for (Index at = 0; at < X.cols; ++at) values[at] = given[place_of(at)];
  return values;
}

// A sane value is within a few times what nearly all stay below, or what blocks of pixels often reach, as
// stars do.
std::pair<double, double> Pixels::sane_range(const Samples& X, const std::vector<Index>& rows,
                                             Job& job) const {
  constexpr Index kEnoughImages = 256;
  constexpr Index kValuesPerImage = 1024;
  const Index count = std::min<Index>(rows.size(), kEnoughImages);
  Scratch scratch;
  Random random;
  std::vector<double> some;
  for (Index i = 0; i < count; ++i) {
    const double* values = values_of(X, rows[i], scratch);
    for (Index k = 0; k < kValuesPerImage; ++k) some.push_back(values[random.below(X.cols)]);
    job.checkpoint();
  }
  const double median = quantile(some, 0.5);
  some.erase(std::remove(some.begin(), some.end(), median), some.end());
  if (some.empty()) return {-HUGE_VAL, HUGE_VAL};
  for (double& value : some) value = std::abs(value - median);
  std::vector<double> reaches;
  for (Index i = 0; i < count; ++i) {
    reaches.push_back(reach_of_blocks(values_of(X, rows[i], scratch), image_, median));
    job.checkpoint();
  }
  const double limit = kWild * std::max(quantile(some, kNearlyAll), quantile(reaches, kNearlyAll));
  return {median - limit, median + limit};
}

Pixels::Pixels(const LocalOptions& local, const Samples& X, const std::vector<Index>& rows, Job& job)
    : image_(local.image), channels_first_(local.channels_first), map_(shrunk(image_)) {
  const auto [least, most] = sane_range(X, rows, job);
  Matrix<double> values(1, X.cols);
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const Index row : rows) {
    read_rows(X, row, values.view(), "X");
    for (const double value : values.values) {
      if (value < least || value > most) continue;
      low = std::min(low, value);
      high = std::max(high, value);
    }
    job.checkpoint();
  }
  center_ = low / 2 + high / 2;
  radius_ = std::max(high / 2 - low / 2, std::numeric_limits<double>::min());
}

Pixels::Pixels(const LocalOptions& local, const State& state)
    : image_(local.image),
      channels_first_(local.channels_first),
      map_(shape_of(state, "map")),
      center_(state.scalar<double>("center")),
      radius_(state.scalar<double>("radius")) {
  require(map_.height <= image_.height && map_.width <= image_.width && map_.channels == image_.channels &&
              radius_ >= std::numeric_limits<double>::min(),
          "the saved model's 'map' or 'radius' is out of range");
}

void Pixels::read(const Samples& X, Index row, float* map, Scratch& scratch) const {
  const double* values = values_of(X, row, scratch);
  float* scaled = map_.size() == image_.size() ? map : scratch.scaled.reserve(X.cols);
  const double gain = 1 / radius_;
  for (Index j = 0; j < X.cols; ++j) scaled[j] = static_cast<float>(tamed((values[j] - center_) * gain));
  if (scaled != map) block_means(scaled, image_, map_, map);
}

template <class T>
void Pixels::draw(const float* map, T* image) const {
  constexpr double kLargest = std::numeric_limits<T>::max();
  for_each_value(image_, map_, [&](Index block, Index at, float /*share*/) {
    image[place_of(at)] = static_cast<T>(std::clamp(center_ + radius_ * map[block], -kLargest, kLargest));
  });
}

State Pixels::state() const {
  State state;
  put_shape(state, "map", map_);
  state.put_scalar("center", center_);
  state.put_scalar("radius", radius_);
  return state;
}

template void Pixels::draw(const float*, float*) const;
template void Pixels::draw(const float*, double*) const;

}  // namespace fewatoms::detail::local
