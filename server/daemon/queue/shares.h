// What each caller has of the daemon, and so whose turn is next.
//
// A caller is named at three levels: a token, a user of that token, and one process of that user.
// Two callers are compared at the first level at which they differ. So tokens get equal shares
// whatever their holders claim to be, and users get equal shares however many processes they start.
// Not thread-safe: the Queue's lock covers it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

namespace kiln {

using CallerName = std::array<std::string, 3>;

class Shares {
 public:
  struct Share {
    int members = 0;
    // Places in the queue, and turns on the workers.
    int jobs = 0;
    int running = 0;
    // When it last had a turn, or else when it came.
    uint64_t last_turn = 0;
    // These are kept at the first level alone.
    uint32_t calls = 0;
    uint64_t held_bytes = 0;
  };
  using Table = std::map<CallerName, Share>;
  // A caller's share at each level. Valid from Join to Leave.
  using Member = std::array<Table::iterator, 3>;

  Member Join(const CallerName& name);
  void Leave(const Member& member);

  static Share& Widest(const Member& member) { return member.front()->second; }
  static void AddJobs(const Member& member, int change);
  void BeginTurn(const Member& member);
  static void EndTurn(const Member& member);

  // Whoever has fewer turns now goes first, and then whoever has gone longer without one.
  static bool GoesBefore(const Member& a, const Member& b);
  // How many more jobs `a` has than `b`.
  static int Excess(const Member& a, const Member& b);

 private:
  std::array<Table, 3> levels_;
  uint64_t clock_ = 0;
};

}  // namespace kiln
