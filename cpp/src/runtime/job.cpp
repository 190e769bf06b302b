#include "runtime/job.hpp"

#include <algorithm>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "runtime/check.hpp"
#include "runtime/forks.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail {
namespace {

constexpr std::chrono::milliseconds kReportInterval{50};

// About 20 µs of vector arithmetic: less does not repay waking a thread.
constexpr double kFlopsPerThread = 5e5;

// Unwinds the other workers once one has failed. It never leaves run_team.
struct Stopped : std::exception {};

#ifdef _OPENMP
int thread_limit() {
  // Creating thousands of threads would end the process; a few more than the processors is harmless.
  static const int limit = std::max(16, omp_get_num_procs());
  return may_have_lost_threads() ? 1 : limit;
}
int wanted_threads() { return omp_get_max_threads(); }
int worker_number() { return omp_get_thread_num(); }
#else
int thread_limit() { return 1; }
int wanted_threads() { return 1; }
int worker_number() { return 0; }
#endif

}  // namespace

int default_threads() { return std::min({wanted_threads(), processor_quota(), thread_limit()}); }

Job::Job(const Execution& execution)
    : execution_(execution),
      threads_(execution.n_threads == 0 ? default_threads() : std::min(execution.n_threads, thread_limit())),
      next_report_(Clock::now() + kReportInterval) {
  require(execution.n_threads >= 0, "n_threads must not be negative, got ", execution.n_threads);
}

void Job::begin(const char* stage, std::int64_t total) {
  stage_ = stage;
  total_ = total;
  done_ = 0;
}

void Job::checkpoint() {
  if (stopping_.load(std::memory_order_relaxed)) throw Stopped();
  if (!execution_.monitor || std::this_thread::get_id() != owner_ || Clock::now() < next_report_) return;
  execution_.monitor(Progress{stage_, done_.load(std::memory_order_relaxed), total_});
  next_report_ = Clock::now() + kReportInterval;
}

void Job::run(Index n_tasks, double flops, const void* context, Task task) {
  const auto team = static_cast<int>(
      std::min({static_cast<double>(threads_), static_cast<double>(n_tasks), flops / kFlopsPerThread}));
  if (team > 1 && !in_team_) {
    run_team(team, 0, n_tasks, context, task);
    return;
  }
  for (Index i = 0; i < n_tasks; ++i) {
    checkpoint();
    task(context, i, 0);
  }
}

void Job::run_team([[maybe_unused]] int team, Index first, Index n_tasks, const void* context, Task task) {
  std::atomic<Index> next{first};
  std::atomic<int> busy{0};
  std::exception_ptr failure;
  in_team_ = true;
#ifdef _OPENMP
#pragma omp parallel num_threads(team)
#endif
  {
    const int worker = worker_number();
    try {
      ++busy;
      for (Index i = next++; i < n_tasks; i = next++) {
        checkpoint();
        task(context, i, worker);
      }
      --busy;
      if (worker == 0) watch(busy);
    } catch (...) {
      if (!stopping_.exchange(true)) failure = std::current_exception();
    }
  }
  in_team_ = false;
  stopping_ = false;
  if (failure) std::rethrow_exception(failure);
}

// Only the calling thread may run the monitor, so it stays out of the closing barrier while others work.
void Job::watch(const std::atomic<int>& busy) {
  if (!execution_.monitor) return;
  const Clock::time_point patience = Clock::now() + std::chrono::milliseconds(2);
  while (busy.load(std::memory_order_relaxed) > 0) {
    checkpoint();
    if (Clock::now() > patience) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

}  // namespace fewatoms::detail
