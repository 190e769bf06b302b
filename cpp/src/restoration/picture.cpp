#include "restoration/picture.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "restoration/gaps.hpp"
#include "runtime/shuffle.hpp"

namespace fewatoms::detail {

Picture::Picture(const Source& source, Job& job) : source_(source), surveys_(survey_channels(source, job)) {
  const auto scale_of = [](Index channel, double lowest, double highest) {
    return Scale{channel, lowest / 2 + highest / 2,
                 std::max(highest / 2 - lowest / 2, std::numeric_limits<double>::min())};
  };
  double lowest = std::numeric_limits<double>::max();
  double highest = -lowest;
  for (Index c = 0; c < source.channels(); ++c) {
    if (surveys_[c].is_blank || surveys_[c].original != c) continue;
    scales_.push_back(scale_of(c, surveys_[c].lowest, surveys_[c].highest));
    lowest = std::min(lowest, surveys_[c].lowest);
    highest = std::max(highest, surveys_[c].highest);
  }
  for (Scale& scale : scales_) {
    // One scale for all keeps grey grey, but would lose a channel in other units.
    const Scale shared = scale_of(scale.source, lowest, highest);
    if (scale.unit > shared.unit / 8) scale = shared;
  }
}

bool Picture::has_gaps() const {
  return std::any_of(surveys_.begin(), surveys_.end(), [](const ChannelSurvey& one) { return one.has_gaps; });
}

void Picture::mix(Matrix<double> mixing, Matrix<double> inverse) {
  mixing_ = std::move(mixing);
  inverse_ = std::move(inverse);
}

bool Picture::map(const double* pixels, Index count, float* planes, Index plane_size) const {
  const Index step = source_.channels();
  bool has_gaps = false;
  for (const Scale& scale : scales_) {
    const ChannelSurvey& survey = surveys_[scale.source];
    const double* values = pixels + scale.source;
    for (Index i = 0; i < count; ++i) planes[i] = scale.map(values[i * step]);
    for (Index i = 0; survey.has_gaps && i < count; ++i) {
      if (!survey.is_gap(values[i * step])) continue;
      planes[i] = std::numeric_limits<float>::quiet_NaN();
      has_gaps = true;
    }
    planes += plane_size;
  }
  return has_gaps;
}

Field Picture::read_unmixed(const Box& box) const {
  Field field(box.size, channels());
  std::vector<double> pixels;
  for_each_line(box.size, [&](const Point& line) {
    source_.read({{box.corner[0] + line[0], box.corner[1] + line[1], box.corner[2]}, {1, 1, box.size[2]}},
                 pixels);
    map(pixels.data(), box.size[2], field.at(0, line), field.plane_size());
  });
  return field;
}

Field Picture::read(const Box& box) const {
  Field field = read_unmixed(box);
  if (has_gaps()) fill_gaps(field);
  mix_planes(mixing_, field.plane(0), field.plane_size());
  return field;
}

Matrix<float> Picture::sample(const Point& window, Index wanted, const std::function<bool(float*)>& accept,
                              Job& job) const {
  constexpr Index kTriesPerPatch = 16;
  const Point places = count_places(window, size());
  const Index plane_size = volume(window);
  Matrix<float> patches(std::min(wanted, volume(places)), plane_size * channels());
  Random random;
  const Shuffle order(volume(places), random);
  std::vector<double> pixels;
  Index count = 0;
  for (Index i = 0; i < std::min(volume(places), kTriesPerPatch * wanted) && count < patches.rows; ++i) {
    source_.read({unravel(order[i], places), window}, pixels);
    if (!map(pixels.data(), plane_size, patches.row(count), plane_size)) {
      mix_planes(mixing_, patches.row(count), plane_size);
      if (accept(patches.row(count))) ++count;
    }
    if (i % 1024 == 0) job.checkpoint();
  }
  patches.rows = count;
  patches.values.resize(count * patches.cols);
  return patches;
}

void Picture::restore(const Field& field, const Point& place, Index count, double* pixels) const {
  const Index step = source_.channels();
  const float* line = field.at(0, place);
  for (Index c = 0; c < channels(); ++c) {
    const Scale scale = scales_[c];
    for (Index target = scale.source; target < step; ++target) {
      const ChannelSurvey survey = surveys_[target];
      if (survey.original != scale.source) continue;
      for (Index x = 0; x < count; ++x) {
        double& value = pixels[x * step + target];
        if (survey.is_gap(value) != source_.has_known()) continue;
        double mapped = inverse_.rows > 0 ? 0 : line[c * field.plane_size() + x];
        for (Index k = 0; k < inverse_.cols; ++k) mapped += inverse_(c, k) * line[k * field.plane_size() + x];
        value = std::clamp(scale.middle + scale.growth.mean_for(mapped) * scale.unit, survey.lowest,
                           survey.highest);
      }
    }
  }
}

}  // namespace fewatoms::detail
