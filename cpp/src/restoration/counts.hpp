// Counts so few that many are zero. Their plain areas do not lack noise, and its law is known, not measured.
#pragma once

#include <vector>

#include "restoration/picture.hpp"
#include "restoration/sheet.hpp"

namespace fewatoms::detail {

/// One per channel if all hold such counts, at any gain and offset. Otherwise none.
std::vector<Growth> growth_of_counts(const Picture& picture, const Sheet& sheet, Job& job);

}  // namespace fewatoms::detail
