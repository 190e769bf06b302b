#include "restoration/picture.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "input/samples.hpp"
#include "restoration/gaps.hpp"
#include "runtime/shuffle.hpp"

namespace fewatoms::detail {

Picture::Picture(const Samples& image, Index channels, Job& job)
    : image_(image), surveys_(survey_channels(image, channels, job)) {
  const auto scale_of = [](Index source, double lowest, double highest) {
    return Scale{source, lowest / 2 + highest / 2,
                 std::max(highest / 2 - lowest / 2, std::numeric_limits<double>::min())};
  };
  double lowest = std::numeric_limits<double>::max();
  double highest = -lowest;
  for (Index c = 0; c < channels; ++c) {
    if (surveys_[c].is_blank || surveys_[c].original != c) continue;
    scales_.push_back(scale_of(c, surveys_[c].lowest, surveys_[c].highest));
    lowest = std::min(lowest, surveys_[c].lowest);
    highest = std::max(highest, surveys_[c].highest);
  }
  for (Scale& scale : scales_) {
    // One scale for all keeps grey grey, but would lose a channel in other units.
    const Scale shared = scale_of(scale.source, lowest, highest);
    if (scale.unit > shared.unit / 8) scale = shared;
    scale.lowest = scale.map(surveys_[scale.source].lowest);
    scale.highest = scale.map(surveys_[scale.source].highest);
  }
}

bool Picture::has_gaps() const {
  return std::any_of(surveys_.begin(), surveys_.end(), [](const ChannelSurvey& one) { return one.has_gaps; });
}

void Picture::mix(Matrix<double> mixing, Matrix<double> inverse) {
  mixing_ = std::move(mixing);
  inverse_ = std::move(inverse);
}

PatchGrid Picture::grid(Index side, Index stride) const {
  const auto axis = [&](Index size) { return PatchAxis{size, std::min(side, size), stride, true}; };
  return {axis(height()), axis(width()), 1};
}

bool Picture::read_mapped(Index top, Index left, Index rows, Index cols, float* planes,
                          std::vector<double>& scratch) const {
  const auto step = static_cast<Index>(surveys_.size());
  Samples region = image_.middle_rows(top, rows);
  region.data = static_cast<const char*>(region.data) + left * step * region.col_bytes;
  region.cols = cols * step;
  scratch.resize(rows * region.cols);
  read_rows(region, 0, MatrixView<double>(scratch.data(), rows, region.cols), "image");
  bool has_gaps = false;
  for (const Scale& scale : scales_) {
    const ChannelSurvey& survey = surveys_[scale.source];
    const double* values = scratch.data() + scale.source;
    if (survey.has_gaps) {
      for (Index i = 0; i < rows * cols; ++i) {
        const bool is_gap = survey.is_gap(values[i * step]);
        planes[i] = is_gap ? std::numeric_limits<float>::quiet_NaN() : scale.map(values[i * step]);
        has_gaps = has_gaps || is_gap;
      }
    } else {
      for (Index i = 0; i < rows * cols; ++i) planes[i] = scale.map(values[i * step]);
    }
    planes += rows * cols;
  }
  return has_gaps;
}

void Picture::apply_mixing(float* planes, Index plane_size) const {
  constexpr Index kRun = 64;
  float before[kMostChannels][kRun];
  for (Index first = 0; first < plane_size; first += kRun) {
    const Index count = std::min(kRun, plane_size - first);
    for (Index c = 0; c < mixing_.rows; ++c) std::copy_n(planes + c * plane_size + first, count, before[c]);
    for (Index c = 0; c < mixing_.rows; ++c) {
      float* mixed = planes + c * plane_size + first;
      std::fill_n(mixed, count, 0.0F);
      for (Index k = 0; k < mixing_.cols; ++k) {
        const auto weight = static_cast<float>(mixing_(c, k));
        for (Index i = 0; i < count; ++i) mixed[i] += weight * before[k][i];
      }
    }
  }
}

void Picture::read(Index top, Index rows, float* planes, std::vector<double>& scratch) const {
  if (read_mapped(top, 0, rows, width(), planes, scratch)) {
    for (Index c = 0; c < channels(); ++c) fill_gaps({planes + c * rows * width(), rows, width()});
  }
  apply_mixing(planes, rows * width());
}

Matrix<float> Picture::sample(Index side, Index wanted, const std::function<bool(float*)>& accept,
                              Job& job) const {
  constexpr Index kTriesPerPatch = 16;
  const PatchGrid places = grid(side, 1);
  Matrix<float> patches(std::min(wanted, places.n_patches()), places.patch_size() * channels());
  Random random;
  const Shuffle order(places.n_patches(), random);
  std::vector<double> scratch;
  Index count = 0;
  for (Index i = 0; i < std::min(places.n_patches(), kTriesPerPatch * wanted) && count < patches.rows; ++i) {
    const Index place = order[i];
    if (!read_mapped(place / places.across.count(), place % places.across.count(), places.down.window,
                     places.across.window, patches.row(count), scratch)) {
      apply_mixing(patches.row(count), places.patch_size());
      if (accept(patches.row(count))) ++count;
    }
    if (i % 1024 == 0) job.checkpoint();
  }
  patches.rows = count;
  patches.values.resize(count * patches.cols);
  return patches;
}

void Picture::restore(MatrixView<const float> planes, double* line) const {
  const auto step = static_cast<Index>(surveys_.size());
  for (Index c = 0; c < channels(); ++c) {
    const Scale scale = scales_[c];
    for (Index target = scale.source; target < step; ++target) {
      const ChannelSurvey survey = surveys_[target];
      if (survey.original != scale.source) continue;
      for (Index x = 0; x < planes.cols; ++x) {
        double mapped = 0;
        for (Index k = 0; k < planes.rows; ++k) mapped += inverse_(c, k) * planes(k, x);
        double& value = line[x * step + target];
        if (!survey.is_gap(value))
          value = std::min(std::max(scale.middle + mapped * scale.unit, survey.lowest), survey.highest);
      }
    }
  }
}

}  // namespace fewatoms::detail
