#include "server/daemon/dispatch/single_flight.h"

#include "proto/common/status.h"

namespace kiln {

absl::StatusOr<std::optional<JobResult>> Flights::Follow(const Passenger& passenger) {
  std::unique_lock lock(mutex_);
  const CacheKey* key = nullptr;
  return Board(lock, passenger, key);
}

absl::StatusOr<JobResult> Flights::Run(const Passenger& passenger, Queue::Ticket& ticket,
                                       const Work& work) {
  std::unique_lock lock(mutex_);
  const CacheKey* key = nullptr;
  ASSIGN_OR_RETURN(std::optional<JobResult> shared, Board(lock, passenger, key));
  if (shared) return *std::move(shared);
  const std::shared_ptr<Flight> flight(new Flight{passenger.keys.named, ticket});
  flights_.emplace(*key, flight);
  lock.unlock();

  // Someone may join just as the leader gives up. They then find no result, and lead a new flight.
  absl::StatusOr<JobResult> result = work([&] {
    const absl::Status own = passenger.patience();
    const std::scoped_lock relock(mutex_);
    return flight->followers > 0 ? absl::OkStatus() : own;
  });
  lock.lock();
  flights_.erase(*key);
  if (result.ok() && flight->followers > 0) flight->result = *result;
  flight->landed = true;
  flight->changed.notify_all();
  return result;
}

uint32_t Flights::followers() const {
  const std::scoped_lock lock(mutex_);
  return followers_;
}

absl::StatusOr<std::optional<JobResult>> Flights::Board(std::unique_lock<std::mutex>& lock,
                                                        const Passenger& passenger,
                                                        const CacheKey*& key) {
  const CacheKeys& keys = passenger.keys;
  key = flights_.contains(keys.named) ? &keys.named : &keys.unnamed;
  for (auto found = flights_.find(*key); found != flights_.end(); found = flights_.find(*key)) {
    const std::shared_ptr<Flight> flight = found->second;
    flight->ticket.AlsoServe(passenger.claim);
    ++flight->followers;
    ++followers_;
    absl::Status waiting;
    while (waiting.ok() &&
           !flight->changed.wait_for(lock, kPatienceInterval, [&] { return flight->landed; })) {
      waiting = passenger.patience();
    }
    --flight->followers;
    --followers_;
    RETURN_IF_ERROR(waiting);
    if (!flight->result) continue;
    if (!flight->result->depends_on_names || flight->named_key == keys.named) {
      // The copy may be large, and a flight that has landed does not change.
      lock.unlock();
      JobResult result = *flight->result;
      result.response.set_cache_hit(result.response.outcome() == v1::CompileResponse::COMPILED);
      return std::optional(std::move(result));
    }
    // A result that depends on its inputs' names is of no use under other names.
    key = &keys.named;
  }
  return std::optional<JobResult>();
}

}  // namespace kiln
