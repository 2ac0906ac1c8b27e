// Tells a new spell of faults from more of the same, so that a store which comes and goes is worth
// one warning. Thread-safe.
#pragma once

#include <atomic>
#include <chrono>

namespace kiln {

class Spell {
 public:
  // Notes a fault, and says whether it is the first for five minutes.
  bool Begins() {
    const Clock::time_point now = Clock::now();
    return now - latest_.exchange(now) >= kQuiet;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::minutes kQuiet{5};

  std::atomic<Clock::time_point> latest_ = Clock::now() - kQuiet;
};

}  // namespace kiln
