#include "server/daemon/queue/shares.h"

#include <algorithm>
#include <tuple>

namespace kiln {

Shares::Member Shares::Join(const CallerName& name) {
  Member member;
  CallerName prefix;
  for (size_t level = 0; level < name.size(); ++level) {
    prefix[level] = name[level];
    // A newcomer starts at the back, or a run of them could keep everyone else waiting.
    member[level] = levels_[level].try_emplace(prefix, Share{.last_turn = ++clock_}).first;
    ++member[level]->second.members;
  }
  return member;
}

void Shares::Leave(const Member& member) {
  for (size_t level = 0; level < member.size(); ++level) {
    if (--member[level]->second.members == 0) levels_[level].erase(member[level]);
  }
}

void Shares::AddJobs(const Member& member, int change) {
  for (const Table::iterator& share : member) share->second.jobs += change;
}

void Shares::BeginTurn(const Member& member) {
  for (const Table::iterator& share : member) {
    ++share->second.running;
    share->second.last_turn = ++clock_;
  }
}

void Shares::EndTurn(const Member& member) {
  for (const Table::iterator& share : member) --share->second.running;
}

bool Shares::GoesBefore(const Member& a, const Member& b) {
  const auto [ours, theirs] = std::ranges::mismatch(a, b);
  const auto rank = [](const Share& share) { return std::tuple(share.running, share.last_turn); };
  return ours != a.end() && rank((*ours)->second) < rank((*theirs)->second);
}

int Shares::Excess(const Member& a, const Member& b) {
  const auto [ours, theirs] = std::ranges::mismatch(a, b);
  return ours == a.end() ? 0 : (*ours)->second.jobs - (*theirs)->second.jobs;
}

}  // namespace kiln
