#include "runtime/machine.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <iomanip>

#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#else
#include <sys/resource.h>
#include <unistd.h>
#endif

#include "runtime/cgroups.hpp"
#include "runtime/check.hpp"

namespace fewatoms::detail {
namespace {

const CgroupLimits& cgroup() {
  static const CgroupLimits limits = cgroup_limits();
  return limits;
}

double physical_memory() {
#ifdef _WIN32
  MEMORYSTATUSEX status{sizeof(MEMORYSTATUSEX)};
  return GlobalMemoryStatusEx(&status) ? static_cast<double>(status.ullTotalPhys) : kUnlimited;
#else
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
#endif
}

double address_space() {
#ifndef _WIN32
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0) return static_cast<double>(limit.rlim_cur);
#endif
  return kUnlimited;
}

}  // namespace

int processor_quota() { return static_cast<int>(std::min<double>(std::ceil(cgroup().processors), INT_MAX)); }

double memory_limit() {
  static const double fixed = std::min(physical_memory(), cgroup().bytes);
  return std::min(fixed, address_space());
}

void require_memory(double bytes, const char* what) {
  constexpr double kAlwaysFits = 1 << 24;  // Spares small calls a system call.
  if (bytes <= kAlwaysFits || bytes <= memory_limit()) return;
  throw std::length_error(join(std::setprecision(3), what, " would need ", bytes / 1e9,
                               " GB, but this process can use ", memory_limit() / 1e9, " GB of memory"));
}

}  // namespace fewatoms::detail
