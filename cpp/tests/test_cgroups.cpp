#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "runtime/cgroups.hpp"

namespace {

namespace fs = std::filesystem;
using fewatoms::detail::CgroupLimits;
using fewatoms::detail::kUnlimited;

// The limits on a system that has just these files.
CgroupLimits limits_with(const std::map<std::string, std::string>& files) {
  const fs::path root = fs::temp_directory_path() / ("fewatoms-" + std::to_string(std::random_device()()));
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const CgroupLimits limits = fewatoms::detail::cgroup_limits(root.string());
  fs::remove_all(root);
  return limits;
}

constexpr const char* kUnified =
    "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate";

}  // namespace

TEST_CASE("the tightest of a cgroup's ancestors counts, and its neighbours do not") {
  const CgroupLimits limits = limits_with({{"proc/self/cgroup", "0::/jobs/job 17/step:0"},
                                           {"proc/self/mountinfo", kUnified},
                                           {"sys/fs/cgroup/jobs/memory.max", "9000"},
                                           {"sys/fs/cgroup/jobs/cpu.max", "800000 100000"},
                                           {"sys/fs/cgroup/jobs/job 17/memory.max", "4000"},
                                           {"sys/fs/cgroup/jobs/job 17/cpu.max", "max 100000"},
                                           {"sys/fs/cgroup/jobs/job 17/step:0/memory.max", "max"},
                                           {"sys/fs/cgroup/jobs/job 17/step:0/cpu.max", "150000 100000"},
                                           {"sys/fs/cgroup/jobs/job 18/memory.max", "10"}});
  CHECK(limits.bytes == 4000);
  CHECK(limits.processors == 1.5);
}

TEST_CASE("cgroups of version 1 are found in a container that mounts only its own") {
  const CgroupLimits limits =
      limits_with({{"proc/self/cgroup", "5:cpuset:/box/other\n4:memory:/box/job\n3:cpu,cpuacct:/box\n0::/"},
                   {"proc/self/mountinfo",
                    "31 22 0:27 /box /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
                    "32 22 0:28 /box /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct"},
                   {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712"},
                   {"sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000"},
                   {"sys/fs/cgroup/memory/other/memory.limit_in_bytes", "10"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  CHECK(limits.bytes == 5000);
  CHECK(limits.processors == 2);
}

TEST_CASE("a container's own cgroup is the top of its mount") {
  for (const char* group : {"0::/", "0::/../elsewhere"}) {
    const CgroupLimits limits = limits_with({{"proc/self/cgroup", group},
                                             {"proc/self/mountinfo", kUnified},
                                             {"sys/fs/cgroup/memory.max", "7000"},
                                             {"sys/fs/elsewhere/memory.max", "10"}});
    CHECK(limits.bytes == 7000);
    CHECK(limits.processors == kUnlimited);
  }
}

TEST_CASE("missing, unset and malformed cgroup files mean no limit") {
  for (const CgroupLimits& limits :
       {limits_with({}),
        limits_with({{"proc/self/cgroup", "no\n:\n::"}, {"proc/self/mountinfo", " - cgroup2"}}),
        limits_with({{"proc/self/cgroup", "1:cpu:/"},
                     {"proc/self/mountinfo", "32 22 0:28 / /cpu rw - cgroup cgroup rw,cpu"},
                     {"cpu/cpu.cfs_quota_us", "-1"},
                     {"cpu/cpu.cfs_period_us", "100000"}})}) {
    CHECK(limits.bytes == kUnlimited);
    CHECK(limits.processors == kUnlimited);
  }
}
