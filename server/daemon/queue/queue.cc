#include "server/daemon/queue/queue.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "server/daemon/queue/refusal.h"

namespace kiln {
namespace {

// Calls that need no place, for one token. All of them together get twice as many.
constexpr uint32_t kSpareCalls = 1024;
// Anyone can call a job interactive, so after this many in a row a batch job goes.
constexpr int kMaxOvertakes = 8;
constexpr size_t kMaxStakes = 16;

// What a job is expected to use. docs/daemon.md has the measurement.
constexpr uint64_t kProcessBytes = 64 << 20;
constexpr uint64_t kBytesPerInputByte = 40;

absl::Status Draining() {
  return Refusal(absl::StatusCode::kUnavailable, wire::kDraining,
                 "the server is draining; try again");
}

template <typename... Parts>
absl::Status Full(const Parts&... parts) {
  return Refusal(absl::StatusCode::kUnavailable, wire::kQueueFull,
                 absl::StrCat("the queue is full, ", parts...));
}

absl::Status Displaced() {
  return Full("and this job gave its place to a more urgent one or another caller's; try again");
}

}  // namespace

Queue::Ticket::~Ticket() {
  const MutexLock lock(queue_.mutex_);
  if (has_place_) {
    queue_.SetHasPlace(*this, false);
    if (!started_) queue_.queued_.erase(in_queued_);
  }
  for (const Stake& stake : stakes_) queue_.shares_.Leave(stake.member);
  queue_.NoteDeparture();
}

absl::StatusOr<Queue::Turn> Queue::Ticket::TakeTurn(const CancelCheck& check_cancelled) {
  Waiter waiter = {.ticket = *this};
  MutexLock lock(queue_.mutex_);
  if (has_place_) queue_.waiting_.push_back(&waiter);
  queue_.HandOutTurns();
  const auto decided = [&] { return waiter.has_turn || !has_place_; };
  absl::Status waiting;
  while (waiting.ok() && !waiter.changed.wait_for(lock, kCancelCheckInterval, decided)) {
    lock.unlock();
    waiting = check_cancelled();
    lock.lock();
  }
  if (!waiter.has_turn) {
    queue_.waiting_.remove(&waiter);
    // Other jobs may have been waiting behind this one for memory.
    queue_.HandOutTurns();
    RETURN_IF_ERROR(waiting);
    return Displaced();
  }
  lock.unlock();

  Turn turn([this, charged = waiter.charged, memory = waiter.memory] {
    const MutexLock relock(queue_.mutex_);
    Shares::EndTurn(charged);
    --turns_;
    --queue_.running_;
    queue_.reserved_memory_ -= memory;
    queue_.HandOutTurns();
  });
  RETURN_IF_ERROR(waiting);
  return turn;
}

absl::Status Queue::Ticket::CheckPlace() const {
  const MutexLock lock(queue_.mutex_);
  return has_place_ ? absl::OkStatus() : Displaced();
}

void Queue::Ticket::AlsoServe(const Claim& claim) {
  const MutexLock lock(queue_.mutex_);
  if (stakes_.size() < kMaxStakes + (claim.interactive ? 1 : 0))
    stakes_.push_back({queue_.shares_.Join(claim.caller), claim.interactive});
}

absl::Status Queue::Ticket::HoldUnits(uint64_t bytes) {
  const MutexLock lock(queue_.mutex_);
  if (unit_bytes_ == 0) queue_.holding_units_.push_back(this);
  queue_.unit_bytes_ += bytes - std::exchange(unit_bytes_, bytes);
  if (bytes == 0) {
    queue_.holding_units_.remove(this);
    queue_.HandOutTurns();
  } else if (queue_.unit_bytes_ > queue_.limits_.queue_bytes() &&
             queue_.holding_units_.front() != this) {
    return Full("with ", FormatBytes(queue_.unit_bytes_),
                " of incremental units; try again, or raise kilnd's --queue-bytes");
  }
  return absl::OkStatus();
}

uint32_t Queue::max_calls() const { return places() + 2 * kSpareCalls; }

absl::StatusOr<Queue::Lease> Queue::Enter(const CallerName& caller) {
  const MutexLock lock(mutex_);
  last_activity_ = Clock::now();
  if (closed_) return Draining();
  const Shares::Member member = shares_.Join(caller);
  if (calls_ >= max_calls() || Shares::Widest(member).calls >= places() + kSpareCalls) {
    shares_.Leave(member);
    return Full("with ", calls_, " calls under way; try again");
  }
  ++calls_;
  ++Shares::Widest(member).calls;
  return Lease([this, member] {
    const MutexLock relock(mutex_);
    --calls_;
    --Shares::Widest(member).calls;
    shares_.Leave(member);
    NoteDeparture();
  });
}

absl::StatusOr<std::unique_ptr<Queue::Ticket>> Queue::Admit(const Claim& claim,
                                                            uint64_t input_bytes) {
  const MutexLock lock(mutex_);
  if (closed_) return Draining();
  const Stake stake = {shares_.Join(claim.caller), claim.interactive};
  absl::Status status = CheckMayHold(stake.member);
  if (status.ok() && !MakeRoom(stake, input_bytes)) {
    status = Full("with ", admitted(), " jobs and ",
                  FormatBytes(admitted_bytes_ + held_bytes_ + unit_bytes_),
                  "; try again, or raise kilnd's --queue-jobs or --queue-bytes");
  }
  if (!status.ok()) {
    shares_.Leave(stake.member);
    return status;
  }
  std::unique_ptr<Ticket> ticket(new Ticket(*this, stake, input_bytes));
  SetHasPlace(*ticket, true);
  ticket->in_queued_ = queued_.insert(queued_.end(), ticket.get());
  return ticket;
}

absl::StatusOr<Queue::Lease> Queue::Hold(const CallerName& caller, uint64_t bytes) {
  const MutexLock lock(mutex_);
  const Shares::Member member = shares_.Join(caller);
  if (absl::Status status = CheckMayHold(member); !status.ok()) {
    shares_.Leave(member);
    return status;
  }
  return LendBytes(member, bytes);
}

Queue::Lease Queue::HoldAnyway(const CallerName& caller, uint64_t bytes) {
  const MutexLock lock(mutex_);
  return LendBytes(shares_.Join(caller), bytes);
}

void Queue::Close() {
  const MutexLock lock(mutex_);
  closed_ = true;
}

bool Queue::CloseIfIdleFor(Clock::duration duration) {
  const MutexLock lock(mutex_);
  if (!IsEmpty() || Clock::now() - last_activity_ < duration) return false;
  closed_ = true;
  return true;
}

bool Queue::AwaitEmpty(Clock::duration timeout) {
  MutexLock lock(mutex_);
  return emptied_.wait_for(lock, timeout, [&]() KILN_REQUIRES(mutex_) { return IsEmpty(); });
}

Queue::Load Queue::load() const {
  const MutexLock lock(mutex_);
  const auto interactive = std::ranges::count_if(
      queued_, [](const Ticket* ticket) { return ticket->stakes_.front().interactive; });
  return {.running = running_,
          .queued = static_cast<uint32_t>(queued_.size()),
          .queued_interactive = static_cast<uint32_t>(interactive),
          .bytes = admitted_bytes_ + held_bytes_ + unit_bytes_,
          .reserved_memory = reserved_memory_ + unit_bytes_,
          .closed = closed_};
}

// An empty queue takes any job, or one that is larger than the bound could never run.
// Held bytes and units cannot be displaced, so they count for half of it at most.
bool Queue::HasRoom(uint64_t bytes) const {
  const uint64_t in_use =
      admitted_bytes_ + std::min(held_bytes_ + unit_bytes_, limits_.queue_bytes() / 2);
  return admitted() == 0 || (admitted() < places() && in_use + bytes <= limits_.queue_bytes());
}

// Each test leaves a margin, so that the displaced job cannot come back and do the same.
bool Queue::MayDisplace(const Stake& newcomer, const Ticket& ticket) const {
  const Stake& holder = ticket.stakes_.front();
  if (newcomer.interactive == holder.interactive)
    return Shares::Excess(holder.member, newcomer.member) > 1;
  // Interactive jobs have a right to half of the places.
  return newcomer.interactive ? admitted_[1] < admitted_[0] : admitted_[1] > admitted_[0] + 2;
}

// The latest job of whoever has the most.
Queue::Ticket* Queue::NextLoserTo(const Stake& newcomer) const {
  Ticket* loser = nullptr;
  for (Ticket* ticket : queued_) {
    if (ticket->has_place_ && MayDisplace(newcomer, *ticket) &&
        (loser == nullptr ||
         Shares::Excess(ticket->stakes_.front().member, loser->stakes_.front().member) >= 0)) {
      loser = ticket;
    }
  }
  return loser;
}

// Displaces as many jobs as it takes, or else none.
bool Queue::MakeRoom(const Stake& newcomer, uint64_t bytes) {
  std::vector<Ticket*> losers;
  while (!HasRoom(bytes)) {
    Ticket* loser = bytes > limits_.queue_bytes() ? nullptr : NextLoserTo(newcomer);
    if (loser == nullptr) {
      for (Ticket* spared : losers) SetHasPlace(*spared, true);
      return false;
    }
    SetHasPlace(*loser, false);
    losers.push_back(loser);
  }
  if (losers.empty()) return true;
  for (const Ticket* loser : losers) queued_.erase(loser->in_queued_);
  waiting_.remove_if([](Waiter* waiter) {
    if (waiter->ticket.has_place_) return false;
    waiter->changed.notify_one();
    return true;
  });
  return true;
}

void Queue::SetHasPlace(Ticket& ticket, bool has_place) {
  const Stake& stake = ticket.stakes_.front();
  const int change = has_place ? 1 : -1;
  ticket.has_place_ = has_place;
  Shares::AddJobs(stake.member, change);
  admitted_[stake.interactive] += change;
  admitted_bytes_ = has_place ? admitted_bytes_ + ticket.bytes_ : admitted_bytes_ - ticket.bytes_;
}

absl::Status Queue::CheckMayHold(const Shares::Member& member) const {
  if (held_bytes_ <= limits_.queue_bytes() || Shares::Widest(member).held_bytes == 0)
    return absl::OkStatus();
  return Full("with ", FormatBytes(held_bytes_),
              " of unread replies; read them and try again, or raise kilnd's --queue-bytes");
}

// The lease takes `member` over.
Queue::Lease Queue::LendBytes(const Shares::Member& member, uint64_t bytes) {
  held_bytes_ += bytes;
  Shares::Widest(member).held_bytes += bytes;
  return Lease([this, member, bytes] {
    const MutexLock lock(mutex_);
    held_bytes_ -= bytes;
    Shares::Widest(member).held_bytes -= bytes;
    shares_.Leave(member);
  });
}

void Queue::NoteDeparture() {
  last_activity_ = Clock::now();
  if (IsEmpty()) emptied_.notify_all();
}

void Queue::HandOutTurns() {
  struct Candidate {
    std::list<Waiter*>::iterator waiter;
    const Stake* stake = nullptr;
  };
  while (running_ < limits_.workers() && !waiting_.empty()) {
    std::array<Candidate, 2> first_by_priority;
    for (auto waiter = waiting_.begin(); waiter != waiting_.end(); ++waiter) {
      for (const Stake& stake : (*waiter)->ticket.stakes_) {
        Candidate& first = first_by_priority[stake.interactive];
        if (first.stake == nullptr || Shares::GoesBefore(stake.member, first.stake->member))
          first = {waiter, &stake};
      }
    }
    const auto& [batch, interactive] = first_by_priority;
    const bool batch_goes =
        interactive.stake == nullptr || (batch.stake != nullptr && overtakes_ >= kMaxOvertakes);
    const Candidate& next = batch_goes ? batch : interactive;
    Waiter& waiter = **next.waiter;
    Ticket& ticket = waiter.ticket;

    // Nothing passes a job that waits for memory, or small jobs could starve it. The last quarter
    // is for the daemon, and for jobs that use more than was expected.
    const uint64_t memory = ExpectedMemory(ticket);
    if (running_ > 0 && reserved_memory_ + unit_bytes_ + memory > limits_.memory_bytes() / 4 * 3)
      return;

    overtakes_ = batch_goes || batch.stake == nullptr ? 0 : overtakes_ + 1;
    ++running_;
    reserved_memory_ += memory;
    ++ticket.turns_;
    if (!std::exchange(ticket.started_, true)) queued_.erase(ticket.in_queued_);
    shares_.BeginTurn(next.stake->member);
    waiter.has_turn = true;
    waiter.charged = next.stake->member;
    waiter.memory = memory;
    waiter.changed.notify_one();
    waiting_.erase(next.waiter);
  }
}

// A job that runs as several processes divides its module among them, so the module counts once.
uint64_t Queue::ExpectedMemory(const Ticket& ticket) const {
  return std::min(kProcessBytes + (ticket.turns_ == 0 ? ticket.bytes_ * kBytesPerInputByte : 0),
                  limits_.job_memory_bytes());
}

}  // namespace kiln
