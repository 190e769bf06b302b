// The limits that Linux control groups put on this process: a container's, a service's or a batch job's.
#pragma once

#include <limits>
#include <string>

namespace fewatoms::detail {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

struct CgroupLimits {
  double processors = kUnlimited;
  double bytes = kUnlimited;
};

/// The tightest limits of the process's groups and of their ancestors, under either version of cgroups. The
/// system's files are looked for under the folder `root`, and a missing one means no limit.
CgroupLimits cgroup_limits(const std::string& root = "");

}  // namespace fewatoms::detail
