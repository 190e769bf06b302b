#include "runtime/job.hpp"

#include <algorithm>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "runtime/check.hpp"
#include "runtime/forks.hpp"
#include "runtime/ledger.hpp"
#include "runtime/machine.hpp"

namespace fewatoms::detail {
namespace {

constexpr std::chrono::milliseconds kReportInterval{50};

// About 20 µs of vector arithmetic: less does not repay waking a thread.
constexpr double kFlopsPerThread = 5e5;

// About 0.1 s: a loop this long gains from every thread, even from one that starts a few time slices late.
constexpr double kFlopsOfLongLoop = 2.5e9;

// Like OpenMP's team, it belongs to the calling thread and outlasts the call.
thread_local Ledger ledger;

// Unwinds the other workers once one has failed. It never leaves run_team.
struct Stopped : std::exception {};

#ifdef _OPENMP
int processors() {
  static const int count = omp_get_num_procs();
  return count;
}
int thread_limit() {
  // Creating thousands of threads would end the process; a few more than the processors is harmless.
  return may_have_lost_threads() ? 1 : std::max(16, processors());
}
int wanted_threads() { return omp_get_max_threads(); }
int worker_number() { return omp_get_thread_num(); }
#else
int processors() { return 1; }
int thread_limit() { return 1; }
int wanted_threads() { return 1; }
int worker_number() { return 0; }
#endif

// Whoever asks for more threads than processors knows that they must take turns, and gets them all.
bool follows_ledger(const Execution& execution) { return execution.n_threads <= processors(); }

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
  const double flops_per_task = flops / static_cast<double>(std::max<Index>(n_tasks, 1));
  // The choice is made again before each task, so that a loop that starts alone need not end so.
  for (Index i = 0; i < n_tasks; ++i) {
    const auto left = static_cast<double>(n_tasks - i);
    const double work = flops_per_task * left;
    auto team = static_cast<int>(std::min({static_cast<double>(threads_), left, work / kFlopsPerThread}));
    if (in_team_) team = 1;
    if (team > 1 && follows_ledger(execution_) && work < kFlopsOfLongLoop) {
      team = ledger.team(team, wall_seconds());
    }
    if (team > 1) {
      run_team(team, i, n_tasks, context, task);
      return;
    }
    checkpoint();
    task(context, i, 0);
  }
}

void Job::run_team([[maybe_unused]] int team, Index first, Index n_tasks, const void* context, Task task) {
  std::atomic<Index> next{first};
  std::atomic<int> busy{0};
  std::exception_ptr failure;
  double running = 0;
  const double start = wall_seconds();
  in_team_ = true;
#ifdef _OPENMP
#pragma omp parallel num_threads(team) reduction(+ : running)
#endif
  {
    const int worker = worker_number();
    try {
      ++busy;
      const RunningTime time;
      for (Index i = next++; i < n_tasks; i = next++) {
        checkpoint();
        task(context, i, worker);
      }
      running += time.seconds();
      --busy;
      if (worker == 0) watch(busy);
    } catch (...) {
      if (!stopping_.exchange(true)) failure = std::current_exception();
    }
  }
  in_team_ = false;
  stopping_ = false;
  if (failure) std::rethrow_exception(failure);
  const double end = wall_seconds();
  if (follows_ledger(execution_)) ledger.record(team, running - (end - start), end);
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
