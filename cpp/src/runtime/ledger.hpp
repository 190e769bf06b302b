// Whether threads pay. An OpenMP loop ends only when each of its threads has run, so on a busy machine a loop
// of microseconds can wait milliseconds for the scheduler. The ledger sets such losses against the gains, and
// withdraws threads for so long that trying them again costs little.
#pragma once

#include <climits>

namespace fewatoms::detail {

/// Seconds on a steady clock.
double wall_seconds();

/// The seconds for which the thread that made it has been running since then.
class RunningTime {
 public:
  double seconds() const;

 private:
  static double thread_seconds(double now);

  double wall_start_ = wall_seconds();
  double thread_start_ = thread_seconds(wall_start_);
};

/// The account of one calling thread. All times are in seconds, and `now` is on a steady clock.
class Ledger {
 public:
  /// How many of the `wanted` threads a loop should take.
  int team(int wanted, double now) const;

  /// Enters a loop on `team` threads, which took `saved` less than their running times together.
  void record(int team, double saved, double now);

 private:
  double balance_ = 0.004;  // A new team is forgiven one time slice, in which its threads start.
  int limit_ = INT_MAX;
  double pause_ = 0;
  double limited_until_ = 0;
};

}  // namespace fewatoms::detail
