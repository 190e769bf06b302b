#include <doctest/doctest.h>

#include <thread>
#include <vector>

#include "runtime/job.hpp"
#include "runtime/ledger.hpp"

namespace {

using fewatoms::Index;
using fewatoms::detail::Ledger;

// A machine on which a loop waits for a time slice if its team is larger than the free processors.
struct Simulation {
  int processors;
  Ledger ledger{};
  double now = 0;

  // Runs loops that add up to `work` seconds on one thread, and returns the speed-up.
  double speed_up(double work, int free, int loops_per_hiccup = 0) {
    constexpr double kLoop = 5e-4;
    constexpr double kTimeSlice = 4e-3;
    const double start = now;
    for (int loop = 1; loop * kLoop <= work; ++loop) {
      const int team = ledger.team(processors, now);
      const bool hiccup = loops_per_hiccup > 0 && loop % loops_per_hiccup == 1;
      const double time = kLoop / team + (team > 1 && (team > free || hiccup) ? kTimeSlice : 0);
      now += time;
      if (team > 1) ledger.record(team, kLoop - time, now);
    }
    return work / (now - start);
  }
};

}  // namespace

TEST_CASE("an idle machine keeps its threads through hiccups") {
  CHECK(Simulation{2}.speed_up(1, 2) > 1.99);
  CHECK(Simulation{2}.speed_up(1, 2, 400) > 1.9);
  CHECK(Simulation{16}.speed_up(1, 16) > 15.9);
}

TEST_CASE("a busy machine costs little, and threads return when it is free") {
  for (const int processors : {2, 16}) {
    Simulation machine{processors};
    CHECK(machine.speed_up(0.2, 1) > 1 / 1.2);
    CHECK(machine.speed_up(10, 1) > 0.95);
    machine.speed_up(3, processors);
    CHECK(machine.speed_up(1, processors) > 0.99 * processors);
    CHECK(machine.speed_up(0.5, 1) > 1 / 1.2);  // Its savings are soon spent.
  }
}

TEST_CASE("one busy processor of many leaves a smaller team") { CHECK(Simulation{16}.speed_up(10, 15) > 7); }

TEST_CASE("a suspended process soon has its threads again") {
  Ledger ledger;
  ledger.record(2, -3600, 3600);
  CHECK(ledger.team(2, 3601) == 1);
  CHECK(ledger.team(2, 3603) == 2);
}

#ifndef _WIN32
TEST_CASE("a thread that waits is not running") {
  const fewatoms::detail::RunningTime time;
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  CHECK(time.seconds() < 0.02);
}
#endif

TEST_CASE("each task runs once while threads come and go") {
  const fewatoms::Execution execution;
  fewatoms::detail::Job job(execution);
  std::vector<int> runs(40);
  // Sleeping tasks look like threads that the system does not run, so the loops keep changing their team.
  constexpr int kLoops = 20;
  for (int loop = 0; loop < kLoops; ++loop) {
    job.parallel_for(static_cast<Index>(runs.size()), 1e8, [&](Index task, int /*worker*/) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      ++runs[task];
    });
  }
  CHECK(runs == std::vector(runs.size(), kLoops));
}
