// What each channel of an image holds, from one reading of every pixel.
#pragma once

#include <vector>

#include "restoration/source.hpp"
#include "runtime/job.hpp"

namespace fewatoms::detail {

struct ChannelSurvey {
  /// The range of the measurements. NaN, and values outside it such as −9999, stand for no data.
  double lowest = 0;
  double highest = 0;
  bool has_gaps = false;
  /// It has at most two values, as dead channels and masks do, so it holds no noise.
  bool is_blank = false;
  /// The first channel that equals this one, which may be itself.
  Index original = 0;

  bool is_gap(double value) const { return !(value >= lowest && value <= highest); }
};

/// Refuses infinity. If the source says which pixels are known, those are all data and no channel is blank.
std::vector<ChannelSurvey> survey_channels(const Source& source, Job& job);

}  // namespace fewatoms::detail
