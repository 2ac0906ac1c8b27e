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

struct UnitLanes::Lane {
  void Drop() {
    fork.reset();
    parts_sent.clear();
  }

  std::unique_ptr<Fork> fork;
  std::unordered_set<uint32_t> parts_sent;
  std::vector<Task> batch;
};

UnitLanes::UnitLanes(Pool& pool, Queue::Ticket& ticket, const v1::CompileRequest& settings,
                     Fork::Deadline deadline)
    : pool_(pool),
      ticket_(ticket),
      settings_(settings),
      deadline_(deadline),
      max_lanes_(pool.capabilities().limits().workers()),
      until_over_{[this] { return is_over_ ? absl::CancelledError("") : absl::OkStatus(); },
                  [](v1::Phase) {}} {}

UnitLanes::~UnitLanes() {
  const std::scoped_lock lock(mutex_);
  is_over_ = true;
  has_work_.notify_all();
}

void UnitLanes::Add(std::vector<Task> tasks) {
  if (tasks.empty()) return;
  const std::scoped_lock lock(mutex_);
  for (Task& task : tasks) waiting_.emplace(task.unit.urgency(), std::move(task));
  Grow();
  has_work_.notify_all();
}

// A lane that waits for a turn is not busy, so a job on a busy daemon has few threads.
void UnitLanes::Grow() {
  if (is_over_ || waiting_.empty() || threads_.size() != busy_lanes_ || busy_lanes_ >= max_lanes_)
    return;
  try {
    threads_.emplace_back(&UnitLanes::Run, this, /*has_turn=*/threads_.empty());
  } catch (const std::system_error& error) {
    // One lane can do it all.
    if (!threads_.empty()) return;
    progress_.failure = Refusal(absl::StatusCode::kUnavailable, wire::kNoWorker,
                                std::string("cannot start a thread: ") + error.what());
  }
}

UnitLanes::Progress UnitLanes::Take(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  has_progress_.wait_for(lock, timeout, [this] {
    return !progress_.results.empty() || !progress_.over_limit.empty() || progress_.failure;
  });
  return std::exchange(progress_, {});
}

void UnitLanes::Run(bool has_turn) {
  Lane lane;
  while (AwaitWork(lane, has_turn)) {
    absl::StatusOr<worker::JobEvent> event = CompileNextBatch(lane, has_turn);
    const std::scoped_lock lock(mutex_);
    has_progress_.notify_one();
    if (!Record(lane, std::move(event))) return;
  }
}

bool UnitLanes::Record(Lane& lane, absl::StatusOr<worker::JobEvent> event) {
  std::vector<Task> batch = std::exchange(lane.batch, {});
  busy_lanes_ -= batch.empty() ? 0 : 1;
  const v1::CompileResponse::Limit limit =
      event.ok() ? event->response().exceeded_limit() : v1::CompileResponse::NO_LIMIT;
  if (limit == v1::CompileResponse::MEMORY || limit == v1::CompileResponse::OUTPUT) {
    lane.Drop();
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

bool UnitLanes::AwaitWork(Lane& lane, bool has_turn) {
  const auto is_needed = [this] { return is_over_ || !waiting_.empty(); };
  std::unique_lock lock(mutex_);
  if (!has_turn && !has_work_.wait_for(lock, kMaxTimeWithoutTurn, is_needed)) lane.Drop();
  has_work_.wait(lock, is_needed);
  return !is_over_;
}

absl::StatusOr<worker::JobEvent> UnitLanes::CompileNextBatch(Lane& lane, bool has_turn) {
  std::optional<Queue::Turn> turn;
  if (!has_turn) {
    const auto too_long = std::chrono::steady_clock::now() + kMaxTimeWithoutTurn;
    ASSIGN_OR_RETURN(Queue::Turn taken, ticket_.TakeTurn([&] {
      if (std::chrono::steady_clock::now() > too_long) lane.Drop();
      return until_over_.patience();
    }));
    turn.emplace(std::move(taken));
  }
  // Only now, so that no unit waits behind another caller while the job has a lane free.
  lane.batch = TakeBatch();
  if (lane.batch.empty()) return worker::JobEvent();
  if (lane.batch.front().runs_alone) lane.Drop();
  if (lane.fork == nullptr) {
    ASSIGN_OR_RETURN(lane.fork, pool_.TakeFork(deadline_, until_over_));
    lane.fork->Assign(worker::Assignment::UNITS, settings_);
  }
  worker::UnitBatch message;
  for (const Task& task : lane.batch) {
    *message.add_units() = task.unit;
    for (const auto& [number, bytes] : task.parts) {
      if (lane.parts_sent.insert(number).second) (*message.mutable_parts())[number] = *bytes;
    }
  }
  lane.fork->Send(message);
  return lane.fork->Receive();
}

std::vector<UnitLanes::Task> UnitLanes::TakeBatch() {
  const std::scoped_lock lock(mutex_);
  // Smaller toward the end, so that the lanes finish together.
  const size_t most = std::clamp<size_t>(waiting_.size() / (2 * max_lanes_), 1, kMaxBatchUnits);
  std::vector<Task> batch;
  for (size_t bytes = 0; !waiting_.empty() && batch.size() < most && bytes < kMaxBatchBytes;) {
    if (!batch.empty() && (batch.front().runs_alone || waiting_.begin()->second.runs_alone)) break;
    const Task& task = batch.emplace_back(std::move(waiting_.extract(waiting_.begin()).mapped()));
    for (const auto& [number, part] : task.parts) bytes += number == 0 ? 0 : part->size();
  }
  busy_lanes_ += batch.empty() ? 0 : 1;
  Grow();
  return batch;
}

}  // namespace kiln
