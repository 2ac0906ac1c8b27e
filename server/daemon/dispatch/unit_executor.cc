#include "server/daemon/dispatch/unit_executor.h"

#include <unordered_set>

#include "proto/common/status.h"
#include "server/daemon/queue/refusal.h"

namespace kiln {
namespace {

// A batch takes a few tens of milliseconds, unless one unit takes more.
constexpr size_t kMaxBatchUnits = 32;
constexpr size_t kMaxBatchBytes = 64 << 10;
// A fork without a turn is memory that the queue has not counted.
constexpr std::chrono::milliseconds kMaxTimeWithoutTurn{500};

}  // namespace

struct UnitExecutor::Slot {
  void Drop() {
    fork.reset();
    parts_sent.clear();
  }

  std::unique_ptr<Fork> fork;
  std::unordered_set<uint32_t> parts_sent;
  std::vector<Task> batch;
};

UnitExecutor::UnitExecutor(Pool& pool, Queue::Ticket& ticket, worker::Assignment::Role role,
                           const v1::CompileRequest& settings, Fork::Deadline deadline)
    : pool_(pool),
      ticket_(ticket),
      role_(role),
      settings_(settings),
      deadline_(deadline),
      max_slots_(pool.capabilities().limits().workers()),
      until_over_{[this] { return is_over_ ? absl::CancelledError("") : absl::OkStatus(); },
                  [](v1::Phase) {}} {}

UnitExecutor::~UnitExecutor() {
  const MutexLock lock(mutex_);
  is_over_ = true;
  has_work_.notify_all();
}

void UnitExecutor::Add(std::vector<Task> tasks) {
  if (tasks.empty()) return;
  const MutexLock lock(mutex_);
  for (Task& task : tasks) waiting_.emplace(task.unit.urgency(), std::move(task));
  Grow();
  has_work_.notify_all();
}

// A slot that waits for a turn is not busy, so a job on a busy daemon has few threads.
void UnitExecutor::Grow() {
  if (is_over_ || waiting_.empty() || threads_.size() != busy_slots_ || busy_slots_ >= max_slots_)
    return;
  try {
    threads_.emplace_back(&UnitExecutor::Run, this, /*has_turn=*/threads_.empty());
  } catch (const std::system_error& error) {
    // A slot that is running already can compile every unit.
    if (!threads_.empty()) return;
    progress_.failure = Refusal(absl::StatusCode::kUnavailable, wire::kNoWorker,
                                std::string("cannot start a thread: ") + error.what());
  }
}

UnitExecutor::Progress UnitExecutor::Take(std::chrono::milliseconds timeout) {
  MutexLock lock(mutex_);
  has_progress_.wait_for(lock, timeout, [this]() KILN_REQUIRES(mutex_) {
    return !progress_.results.empty() || !progress_.over_limit.empty() || progress_.failure;
  });
  return std::exchange(progress_, {});
}

void UnitExecutor::Run(bool has_turn) {
  Slot slot;
  while (AwaitWork(slot, has_turn)) {
    absl::StatusOr<worker::JobEvent> event = CompileNextBatch(slot, has_turn);
    const MutexLock lock(mutex_);
    has_progress_.notify_one();
    if (!Record(slot, std::move(event))) return;
  }
}

bool UnitExecutor::Record(Slot& slot, absl::StatusOr<worker::JobEvent> event) {
  std::vector<Task> batch = std::exchange(slot.batch, {});
  busy_slots_ -= batch.empty() ? 0 : 1;
  const v1::CompileResponse::Limit limit =
      event.ok() ? event->response().exceeded_limit() : v1::CompileResponse::NO_LIMIT;
  if (limit == v1::CompileResponse::MEMORY || limit == v1::CompileResponse::OUTPUT) {
    slot.Drop();
    // What else a fork had compiled is a matter of timing, so it must not count against a unit.
    for (Task& task : batch) {
      if (std::exchange(task.runs_alone, true)) {
        progress_.over_limit.emplace_back(task.number, limit);
      } else {
        waiting_.emplace(task.unit.urgency(), std::move(task));
      }
    }
    has_work_.notify_all();
    return true;
  }
  if (!event.ok() || static_cast<size_t>(event->batch().results_size()) != batch.size()) {
    progress_.failure = std::move(event);
    return false;
  }
  for (size_t i = 0; i < batch.size(); ++i) {
    progress_.results.emplace_back(batch[i].number,
                                   std::move(*event->mutable_batch()->mutable_results(i)));
  }
  return true;
}

bool UnitExecutor::AwaitWork(Slot& slot, bool has_turn) {
  const auto is_needed = [this]() KILN_REQUIRES(mutex_) { return is_over_ || !waiting_.empty(); };
  MutexLock lock(mutex_);
  if (!has_turn && !has_work_.wait_for(lock, kMaxTimeWithoutTurn, is_needed)) slot.Drop();
  has_work_.wait(lock, is_needed);
  return !is_over_;
}

absl::StatusOr<worker::JobEvent> UnitExecutor::CompileNextBatch(Slot& slot, bool has_turn) {
  std::optional<Queue::Turn> turn;
  if (!has_turn) {
    const auto too_long = std::chrono::steady_clock::now() + kMaxTimeWithoutTurn;
    ASSIGN_OR_RETURN(Queue::Turn taken, ticket_.TakeTurn([&] {
      if (std::chrono::steady_clock::now() > too_long) slot.Drop();
      return until_over_.check_cancelled();
    }));
    turn.emplace(std::move(taken));
  }
  // Only now, so that no unit waits behind another caller while the job has a slot free.
  slot.batch = TakeBatch();
  if (slot.batch.empty()) return worker::JobEvent();
  if (slot.batch.front().runs_alone) slot.Drop();
  if (slot.fork == nullptr) {
    ASSIGN_OR_RETURN(slot.fork, pool_.TakeFork(deadline_, until_over_));
    slot.fork->Assign(role_, settings_);
  }
  worker::UnitBatch message;
  for (const Task& task : slot.batch) {
    *message.add_units() = task.unit;
    for (const auto& [number, bytes] : task.parts) {
      if (slot.parts_sent.insert(number).second) (*message.mutable_parts())[number] = *bytes;
    }
  }
  slot.fork->Send(message);
  return slot.fork->Receive();
}

std::vector<UnitExecutor::Task> UnitExecutor::TakeBatch() {
  const MutexLock lock(mutex_);
  // Smaller toward the end, so that the slots finish together.
  // A trial is many compiles, and so a batch by itself.
  const size_t most = std::clamp<size_t>(waiting_.size() / (2 * max_slots_), 1,
                                         role_ == worker::Assignment::TRIALS ? 1 : kMaxBatchUnits);
  std::vector<Task> batch;
  for (size_t bytes = 0; !waiting_.empty() && batch.size() < most && bytes < kMaxBatchBytes;) {
    if (!batch.empty() && (batch.front().runs_alone || waiting_.begin()->second.runs_alone)) break;
    const Task& task = batch.emplace_back(std::move(waiting_.extract(waiting_.begin()).mapped()));
    for (const auto& [number, part] : task.parts) bytes += number == 0 ? 0 : part->size();
  }
  busy_slots_ += batch.empty() ? 0 : 1;
  Grow();
  return batch;
}

}  // namespace kiln
