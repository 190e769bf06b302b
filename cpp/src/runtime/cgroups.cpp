#include "runtime/cgroups.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

namespace fewatoms::detail {
namespace {

// A line of /proc/self/cgroup, such as "4:cpu,cpuacct:/jobs/17". Version 2 names no controllers.
struct Membership {
  std::string controllers;
  std::string group;
};

// A line of /proc/self/mountinfo. In a container, `folder` may show only the groups from `top` down.
struct Mount {
  std::string top;
  std::string folder;
  std::string type;
  std::string options;

  explicit Mount(const std::string& line) {
    std::istringstream fields(line);
    std::string skipped;
    fields >> skipped >> skipped >> skipped >> top >> folder;
    while (fields >> skipped && skipped != "-") continue;
    fields >> type >> skipped >> options;
  }

  bool shows(const Membership& member) const {
    if (member.controllers.empty()) return type == "cgroup2";
    return type == "cgroup" &&
           ("," + options + ",").find("," + member.controllers + ",") != std::string::npos;
  }

  // The group's place under `folder`. For a group out of sight, the mount's own limits are the best guess.
  std::string place_of(const std::string& group) const {
    const std::string lead = top == "/" ? "" : top;
    const bool in_sight = group.rfind(lead + "/", 0) == 0 && group.rfind("/..", 0) != 0;
    return in_sight ? group.substr(lead.size()) : "";
  }
};

std::vector<Membership> read_memberships(const std::string& path) {
  std::vector<Membership> found;
  std::ifstream file(path);
  Membership member;
  for (std::string number; std::getline(file, number, ':') && std::getline(file, member.controllers, ':') &&
                           std::getline(file, member.group);) {
    found.push_back(member);
  }
  return found;
}

// A missing file, "max" and -1 all mean that there is no limit.
double read_limit(const std::string& path) {
  double value = 0;
  return std::ifstream(path) >> value && value > 0 ? value : kUnlimited;
}

double read_processors(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kUnlimited;
}

void tighten(CgroupLimits& limits, const std::string& folder) {
  limits.processors = std::min(limits.processors, read_processors(folder));
  limits.bytes = std::min(
      {limits.bytes, read_limit(folder + "/memory.max"), read_limit(folder + "/memory.limit_in_bytes")});
}

}  // namespace

CgroupLimits cgroup_limits(const std::string& root) {
  CgroupLimits limits;
  const std::vector<Membership> memberships = read_memberships(root + "/proc/self/cgroup");
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    if (line.find(" - cgroup") == std::string::npos) continue;
    const Mount mount(line);
    const std::string folder = root + mount.folder;
    for (const Membership& member : memberships) {
      if (!mount.shows(member)) continue;
      tighten(limits, folder);
      for (std::string place = mount.place_of(member.group); place.size() > 1;
           place.erase(place.rfind('/'))) {
        tighten(limits, folder + place);
      }
    }
  }
  return limits;
}

}  // namespace fewatoms::detail
