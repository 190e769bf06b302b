#include "restoration/survey.hpp"

#include <algorithm>
#include <limits>

#include "input/samples.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {
namespace {

constexpr Index kMostMarkers = 6;  // At each end of the range.
constexpr Index kKeptPerEnd = kMostMarkers + 2;

// The distinct values at both ends of a stream, ascending.
class Extremes {
 public:
  void add(const double* values, Index count, Index step) {
    for (Index i = 0; i < count; ++i) {
      const double value = values[i * step];
      if (value < low_ || value > high_) insert(value);
    }
  }

  const std::vector<double>& values() const { return values_; }

 private:
  void insert(double value) {
    const auto place = std::lower_bound(values_.begin(), values_.end(), value);
    if (place != values_.end() && *place == value) return;
    values_.insert(place, value);
    if (values_.size() <= 2 * kKeptPerEnd) return;
    values_.erase(values_.begin() + kKeptPerEnd);
    low_ = values_[kKeptPerEnd - 1];
    high_ = values_[kKeptPerEnd];
  }

  std::vector<double> values_;
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = 0;
};

// Noisy values crowd together. One that lies far from all the others, measured both by their range and by
// their spacing, has no noise in it and is a marker. This finds the narrowest range that leaves out only
// markers.
void find_range(const std::vector<double>& values, ChannelSurvey& survey) {
  const auto last = static_cast<Index>(values.size()) - 1;
  const auto half_span = [&](Index from, Index to) { return values[to] / 2 - values[from] / 2; };
  Index first_kept = 0;
  Index last_kept = last;
  for (Index i = 0; i <= kMostMarkers; ++i) {
    for (Index j = last; j >= std::max(last - kMostMarkers, i + 2); --j) {
      const auto is_wide = [&](double gap, double spacing) {
        return gap > half_span(i, j) / 4 && gap / 8 > spacing;
      };
      if (j - i < last_kept - first_kept && (i == 0 || is_wide(half_span(i - 1, i), half_span(i, i + 1))) &&
          (j == last || is_wide(half_span(j, j + 1), half_span(j - 1, j)))) {
        first_kept = i;
        last_kept = j;
      }
    }
  }
  survey.lowest = values[first_kept];
  survey.highest = values[last_kept];
  survey.has_gaps = last_kept - first_kept < last;
  survey.is_blank = last < 2;
}

}  // namespace

std::vector<ChannelSurvey> survey_channels(const Samples& image, Index channels, Job& job) {
  require(channels >= 1 && channels <= kMostChannels, "image must have from 1 to 4 channels, got ", channels);
  require(image.rows > 0 && image.cols > 0, "image is empty");
  require_valid(image, "image");
  require(image.cols % channels == 0, "image has lines of ", image.cols,
          " values, which are not whole pixels");
  std::vector<Extremes> extremes(channels);
  bool differ[kMostChannels][kMostChannels] = {};
  Matrix<double> line(1, image.cols);
  for (Index y = 0; y < image.rows; ++y) {
    read_rows(image, y, line.view(), "image");
    for (Index c = 0; c < channels; ++c) {
      extremes[c].add(line.row(0) + c, image.cols / channels, channels);
      for (Index other = 0; other < c; ++other) {
        for (Index x = 0; x < image.cols && !differ[c][other]; x += channels)
          differ[c][other] = line(0, x + c) != line(0, x + other);
      }
    }
    job.checkpoint();
  }
  std::vector<ChannelSurvey> surveys(channels);
  for (Index c = 0; c < channels; ++c) {
    find_range(extremes[c].values(), surveys[c]);
    surveys[c].original = std::find(differ[c], differ[c] + c, false) - differ[c];
  }
  return surveys;
}

}  // namespace fewatoms::detail
