// One call's threads, progress and cancellation, and the library's only parallel loop.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

#include "fewatoms/execution.hpp"
#include "fewatoms/views.hpp"

namespace fewatoms::detail {

int default_threads();

/// Each public call makes one Job from its Execution, which must outlive it, and passes it down.
class Job {
 public:
  explicit Job(const Execution& execution);
  explicit Job(Execution&&) = delete;

  /// The `worker` of parallel_for is below this.
  int threads() const { return threads_; }

  /// Starts a stage of `total` units. `stage` is a literal. Not for use inside parallel_for.
  void begin(const char* stage, std::int64_t total);
  /// Counts finished units, from any thread.
  void advance(std::int64_t units) { done_.fetch_add(units, std::memory_order_relaxed); }

  /// Throws if the call is cancelled. It costs a clock reading; call it, from any thread, at least every 0.1
  /// s. parallel_for calls it before each task.
  void checkpoint();

  /// Runs body(task, worker) for every task in [0, n_tasks), in any order. `flops`, a rough total, keeps
  /// small work on the calling thread, as worker 0; so may nesting and a busy machine. The first exception
  /// ends the loop and is rethrown. For results that do not depend on the thread count, cut tasks by the
  /// data's size alone.
  template <class Body>
  void parallel_for(Index n_tasks, double flops, const Body& body) {
    run(n_tasks, flops, &body, [](const void* context, Index task, int worker) {
      (*static_cast<const Body*>(context))(task, worker);
    });
  }

  /// parallel_for over [0, count) in blocks: body(first, size, worker).
  template <class Body>
  void parallel_blocks(Index count, Index block, double flops, const Body& body) {
    parallel_for((count + block - 1) / block, flops, [&](Index task, int worker) {
      const Index first = task * block;
      body(first, count - first < block ? count - first : block, worker);
    });
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Task = void (*)(const void* context, Index task, int worker);

  void run(Index n_tasks, double flops, const void* context, Task task);
  void run_team(int team, Index first, Index n_tasks, const void* context, Task task);
  void watch(const std::atomic<int>& busy);

  const Execution& execution_;
  int threads_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point next_report_;
  const char* stage_ = "";
  std::int64_t total_ = 0;
  bool in_team_ = false;
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic<std::int64_t> done_{0};
};

}  // namespace fewatoms::detail
