#include "runtime/ledger.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>

namespace fewatoms::detail {
namespace {

// Well below a time slice. A thread's clock is read no more often, since that takes a system call.
constexpr double kResolution = 2e-4;
// Savings cover a few time slices lost to a passing process, but cannot hide one that stays.
constexpr double kMostSavings = 0.02;
// Waking a sleeping thread costs less than this, and waiting for a time slice more.
constexpr double kOverdraft = 0.001;
// So a trial that fails takes about 3% of the time, and each that fails right after it half as much.
constexpr double kPausePerLoss = 32;
// A machine that has become free, or a process that was suspended, waits no longer for its threads.
constexpr double kLongestPause = 2;
// Long enough for a team to meet the scheduler a few times before it grows again.
constexpr double kDoublingTime = 0.02;

}  // namespace

double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double RunningTime::thread_seconds([[maybe_unused]] double now) {
  thread_local timespec time{};
#ifndef _WIN32  // Whose clock is too coarse.
  thread_local double read_at = 0;
  if (now - read_at > kResolution) {
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    read_at = now;
  }
#endif
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

double RunningTime::seconds() const {
  const double now = wall_seconds();
  const double wall = now - wall_start_;
  if (wall <= kResolution) return wall;
  const double running = thread_seconds(now) - thread_start_;
  // Where a thread's clock moves only once per tick, as in some sandboxes, the wall's is the better guess.
  return running > 0 ? std::min(running, wall) : wall;
}

int Ledger::team(int wanted, double now) const {
  if (wanted <= limit_ || now < limited_until_) return std::min(wanted, limit_);
  const double doublings = 1 + std::floor((now - limited_until_) / kDoublingTime);
  return static_cast<int>(std::min<double>(wanted, limit_ * std::exp2(std::min(doublings, 32.0))));
}

void Ledger::record(int team, double saved, double now) {
  balance_ = std::min(balance_ + saved, kMostSavings);
  if (balance_ >= -kOverdraft) return;
  // Halved, since a large machine may have processors enough for a smaller team.
  limit_ = std::max(1, this->team(team, now) / 2);
  const bool again = now < limited_until_ + pause_;
  pause_ = std::min(std::max(-balance_ * kPausePerLoss, again ? 2 * pause_ : 0), kLongestPause);
  limited_until_ = now + pause_;
  balance_ = 0;
}

}  // namespace fewatoms::detail
