// How a call runs: its threads, its progress reports and its cancellation.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace fewatoms {

struct Progress {
  const char* stage = "";
  std::int64_t done = 0;
  std::int64_t total = 0;
};

struct Execution {
  /// 0 follows OMP_NUM_THREADS, the processor affinity and the cgroup quota. Results do not depend on it.
  int n_threads = 0;
  /// Called on the calling thread about 20 times a second. To cancel, throw: the call ends with that
  /// exception and leaves its model consistent.
  std::function<void(const Progress&)> monitor;
};

struct Configuration {
  std::string version;
  std::string simd;                         ///< The level in use, which FEWATOMS_SIMD can force.
  std::vector<std::string> simd_available;  ///< The levels that this build and processor can run.
  bool openmp = false;
  int default_threads = 1;
  std::string compiler;
};

Configuration configuration();

}  // namespace fewatoms
