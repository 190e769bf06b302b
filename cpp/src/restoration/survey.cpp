#include "restoration/survey.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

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
      has_nan_ = has_nan_ || std::isnan(value);
      if (value < low_ || value > high_) insert(value);
    }
  }

  const std::vector<double>& values() const { return values_; }
  bool has_nan() const { return has_nan_; }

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
  bool has_nan_ = false;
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

std::vector<ChannelSurvey> survey_channels(const Source& source, Job& job) {
  constexpr Index kPiece = 16384;
  const Index channels = source.channels();
  std::vector<Extremes> extremes(channels);
  bool differ[kMostChannels][kMostChannels] = {};
  const auto are_equal = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  std::vector<double> pixels;
  for_each_line(source.size(), [&](Point place) {
    for (; place[2] < source.size()[2]; place[2] += kPiece) {
      const Index count = std::min(kPiece, source.size()[2] - place[2]);
      source.read({place, {1, 1, count}}, pixels);
      for (Index c = 0; c < channels; ++c) {
        extremes[c].add(pixels.data() + c, count, channels);
        for (Index other = 0; other < c; ++other) {
          for (Index x = 0; x < count * channels && !differ[c][other]; x += channels)
            differ[c][other] = !are_equal(pixels[x + c], pixels[x + other]);
        }
      }
      job.checkpoint();
    }
  });
  std::vector<ChannelSurvey> surveys(channels);
  for (Index c = 0; c < channels; ++c) {
    const std::vector<double>& values = extremes[c].values();
    ChannelSurvey& survey = surveys[c];
    survey.original = std::find(differ[c], differ[c] + c, false) - differ[c];
    if (values.empty()) {
      require(!source.has_known(), "known leaves no pixel", channels > 1 ? " of a channel" : "",
              " to learn from");
      survey.is_blank = true;
      continue;
    }
    survey.lowest = values.front();
    survey.highest = values.back();
    require(std::isfinite(survey.lowest) && std::isfinite(survey.highest), "image contains infinity");
    if (!source.has_known()) find_range(values, survey);
    survey.has_gaps = survey.has_gaps || extremes[c].has_nan();
  }
  return surveys;
}

}  // namespace fewatoms::detail
