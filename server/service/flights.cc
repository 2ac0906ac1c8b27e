#include "server/service/flights.h"

#include "proto/common/status.h"

namespace kiln {

absl::StatusOr<JobResult> Flights::Run(const CacheKeys& keys, const Patience& patience,
                                       const Work& work, bool& shared) {
  // A result that depends on its inputs' names is of no use under other names, so try again.
  for (const CacheKey* key = &keys.unnamed;; key = &keys.named) {
    std::unique_lock lock(mutex_);
    const auto [entry, is_new] = flights_.try_emplace(*key, std::make_shared<Flight>());
    const std::shared_ptr<Flight> flight = entry->second;
    shared = !is_new;
    if (is_new) {
      flight->named_key = keys.named;
      lock.unlock();
      return Lead(*key, flight, patience, work);
    }

    ++flight->followers;
    absl::Status waiting;
    while (waiting.ok() &&
           !flight->changed.wait_for(lock, kPatienceInterval, [&] { return flight->landed; })) {
      waiting = patience();
    }
    --flight->followers;
    lock.unlock();
    RETURN_IF_ERROR(waiting);
    if (const std::optional<JobResult>& result = flight->result;
        result && (!result->depends_on_names || flight->named_key == keys.named)) {
      return *result;
    }
  }
}

absl::StatusOr<JobResult> Flights::Lead(const CacheKey& key, const std::shared_ptr<Flight>& flight,
                                        const Patience& patience, const Work& work) {
  // Someone may join just as the leader gives up. They then find no result, and lead a new flight.
  absl::StatusOr<JobResult> result = work([&] {
    const absl::Status own = patience();
    const std::scoped_lock lock(mutex_);
    return flight->followers > 0 ? absl::OkStatus() : own;
  });
  const std::scoped_lock lock(mutex_);
  flights_.erase(key);
  if (result.ok() && flight->followers > 0) flight->result = *result;
  flight->landed = true;
  flight->changed.notify_all();
  return result;
}

}  // namespace kiln
