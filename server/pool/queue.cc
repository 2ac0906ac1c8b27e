#include "server/pool/queue.h"

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "server/pool/refusal.h"

namespace kiln {

namespace {

absl::Status Draining() {
  return Refusal(absl::StatusCode::kUnavailable, wire::kDraining,
                 "the server is draining; try again");
}

}  // namespace

Queue::Ticket::~Ticket() {
  const std::scoped_lock lock(queue_.mutex_);
  if (has_turn_) {
    --queue_.running_;
    queue_.HandOutTurns();
  } else {
    queue_.waiting_.remove(this);
  }
  queue_.bytes_ -= bytes_;
  queue_.last_activity_ = Clock::now();
  if (--queue_.admitted_ == 0) queue_.emptied_.notify_all();
}

absl::Status Queue::Ticket::AwaitTurn(const Patience& patience) {
  std::unique_lock lock(queue_.mutex_);
  queue_.waiting_.push_back(this);
  queue_.HandOutTurns();
  while (!turn_came_.wait_for(lock, kPatienceInterval, [&] { return has_turn_; })) {
    lock.unlock();
    RETURN_IF_ERROR(patience());
    lock.lock();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Queue::Ticket>> Queue::Admit(uint64_t input_bytes) {
  const std::scoped_lock lock(mutex_);
  if (closed_) return Draining();
  // An empty queue takes any job, or one that is larger than the bound could never run.
  if (admitted_ >= uint64_t{limits_.workers()} + limits_.queue_jobs() ||
      (admitted_ > 0 && bytes_ + input_bytes > limits_.queue_bytes())) {
    return Refusal(
        absl::StatusCode::kUnavailable, wire::kQueueFull,
        absl::StrCat("the queue is full, with ", admitted_, " jobs and ", FormatBytes(bytes_),
                     "; try again, or raise kilnd's --queue-jobs or --queue-bytes"));
  }
  ++admitted_;
  bytes_ += input_bytes;
  return std::make_unique<Ticket>(*this, input_bytes);
}

std::unique_ptr<Queue::Ticket> Queue::Hold(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  ++admitted_;
  bytes_ += bytes;
  return std::make_unique<Ticket>(*this, bytes);
}

absl::Status Queue::NoteCall() {
  const std::scoped_lock lock(mutex_);
  last_activity_ = Clock::now();
  return closed_ ? Draining() : absl::OkStatus();
}

void Queue::Close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
}

bool Queue::CloseIfIdleFor(Clock::duration duration) {
  const std::scoped_lock lock(mutex_);
  if (admitted_ > 0 || Clock::now() - last_activity_ < duration) return false;
  closed_ = true;
  return true;
}

bool Queue::AwaitEmpty(Clock::duration timeout) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_for(lock, timeout, [&] { return admitted_ == 0; });
}

Queue::Load Queue::load() const {
  const std::scoped_lock lock(mutex_);
  return {.running = running_, .queued = admitted_ - running_, .closed = closed_};
}

void Queue::HandOutTurns() {
  for (; running_ < limits_.workers() && !waiting_.empty(); waiting_.pop_front()) {
    ++running_;
    waiting_.front()->has_turn_ = true;
    waiting_.front()->turn_came_.notify_one();
  }
}

}  // namespace kiln
