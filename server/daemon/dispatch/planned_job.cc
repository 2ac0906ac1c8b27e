#include "server/daemon/dispatch/planned_job.h"

#include <deque>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "proto/common/digest.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "server/daemon/dispatch/unit_executor.h"
#include "server/daemon/telemetry/log.h"
#include "server/job/outcome.h"

namespace kiln {
namespace {

constexpr size_t kMaxReasonBytes = 1000;
// Of the daemon's own memory, for one job's parts, units and results. It keeps frames in bounds
// too.
constexpr uint64_t kMaxHeldBytes = 1 << 30;
constexpr uint64_t kBytesForEachReference = 24, kBytesForEachUnit = 256;
constexpr std::chrono::milliseconds kProgressInterval{100};

worker::JobEvent Whole(std::string reason) {
  worker::JobEvent event;
  event.set_whole_reason(std::move(reason));
  return event;
}

// Which unit fails first is a matter of timing, so the cause goes to the log alone.
worker::JobEvent WholeAfterUnitFailed(const worker::JobEvent& failure) {
  const std::string& cause =
      failure.has_whole_reason() ? failure.whole_reason() : failure.response().crash().message();
  if (!cause.empty()) LogInfo("compiling a module whole: " + Abbreviate(cause, kMaxReasonBytes));
  return Whole("a unit did not compile");
}

// One planner, from its start to its last event.
class Attempt {
 public:
  Attempt(Pool& pool, const PlannedJob& job, const Plan& plan)
      : pool_(pool),
        job_(job),
        plan_(plan),
        limits_(pool.capabilities().limits()),
        settings_key_(job.cache != nullptr
                          ? job.cache->KeysFor(plan.settings, job.origin.unit_scope).unnamed
                          : ""),
        executor_(pool, job.ticket, plan.units, plan.settings, job.deadline) {}
  ~Attempt() { job_.ticket.HoldUnits(0).IgnoreError(); }

  absl::StatusOr<worker::JobEvent> Run() {
    ASSIGN_OR_RETURN(const std::unique_ptr<Fork> planner,
                     pool_.TakeFork(job_.deadline, job_.hooks));
    planner->Assign(plan_.planner, job_.request);
    while (true) {
      ASSIGN_OR_RETURN(worker::JobEvent event, planner->Receive());
      if (!event.has_requests()) return Conclude(std::move(event), planner->phase());
      worker::UnitResults results;
      if (Ending ending = Accept(*event.mutable_requests(), results)) return *std::move(ending);
      if (!event.requests().no_wait()) {
        if (Ending ending = AwaitResults(results)) return *std::move(ending);
      }
      ShowProgress(results.units_size(), event.requests().units_to_come());
      planner->Send(results);
    }
  }

  uint32_t units() const { return units_; }
  uint32_t reused_units() const { return reused_; }

 private:
  // How the attempt ends, if it does.
  using Ending = std::optional<absl::StatusOr<worker::JobEvent>>;

  struct Part {
    std::string bytes;
    std::string hash;
  };
  struct Missing {
    CacheKey key;
    // A hit that is being verified.
    ResultCache::Unit cached;
  };

  static uint64_t BytesFor(const worker::UnitRequests& requests) {
    uint64_t bytes = requests.ByteSizeLong() + requests.parts_size() * sizeof(Part);
    for (const worker::Unit& unit : requests.units())
      bytes += kBytesForEachUnit + unit.parts_size() * kBytesForEachReference;
    return bytes;
  }

  // Nothing is given back, so that whether the job stays within its own bound depends neither on
  // the cache nor on timing.
  Ending Hold(uint64_t bytes) {
    held_bytes_ += bytes;
    if (held_bytes_ > std::min(limits_.job_memory_bytes(), kMaxHeldBytes))
      return OverLimit(v1::CompileResponse::MEMORY);
    if (absl::Status full = job_.ticket.HoldUnits(held_bytes_); !full.ok()) return full;
    return std::nullopt;
  }

  // Answers what the cache has, and starts the rest.
  Ending Accept(worker::UnitRequests& requests, worker::UnitResults& results) {
    if (Ending ending = Hold(BytesFor(requests))) return ending;
    for (std::string& bytes : *requests.mutable_parts()) {
      std::string hash = job_.cache != nullptr ? DigestOf(bytes).hash() : "";
      parts_.push_back({std::move(bytes), std::move(hash)});
    }
    std::vector<CacheKey> keys;
    for (const worker::Unit& unit : requests.units()) {
      const auto is_known = [this](uint32_t part) { return part < parts_.size(); };
      if (!is_known(0) || !std::ranges::all_of(unit.parts(), is_known))
        return Whole("its plan is malformed");
      keys.push_back(job_.cache != nullptr ? KeyOf(unit) : "");
    }
    std::vector<ResultCache::Unit> hits(keys.size());
    if (job_.cache != nullptr) hits = job_.cache->FindUnits(keys, job_.request.transient());

    std::vector<UnitExecutor::Task> tasks;
    uint64_t hit_bytes = 0;
    for (int i = 0; i < requests.units_size(); ++i) {
      const uint32_t number = units_++;
      if (hits[i] != nullptr && !(job_.origin.may_write() && job_.cache->ShouldVerify())) {
        ++reused_;
        hit_bytes += hits[i]->size();
        continue;
      }
      missing_[number] = {std::move(keys[i]), std::move(hits[i])};
      UnitExecutor::Task& task = tasks.emplace_back(number, std::move(*requests.mutable_units(i)));
      task.parts.emplace_back(0, &parts_[0].bytes);
      for (const uint32_t part : task.unit.parts())
        task.parts.emplace_back(part, &parts_[part].bytes);
    }
    // Before they are copied, since the planner may name one large unit many times.
    if (Ending ending = Hold(hit_bytes)) return ending;
    executor_.Add(std::move(tasks));
    for (size_t i = 0; i < hits.size(); ++i) {
      if (hits[i] == nullptr) continue;
      results.add_units(units_ - hits.size() + i);
      results.add_results(*hits[i]);
    }
    return std::nullopt;
  }

  // Every hash has one length, so the recipe's length makes the text unambiguous.
  CacheKey KeyOf(const worker::Unit& unit) const {
    std::string text =
        absl::StrCat(settings_key_, parts_[0].hash, unit.recipe().size(), ":", unit.recipe());
    for (const uint32_t part : unit.parts()) text += parts_[part].hash;
    return DigestOf(text).hash();
  }

  // Adds what has been compiled, and waits if there is nothing to send. After a unit has passed a
  // limit, the rest still run: if one of them fails, that decides, whichever came first.
  Ending AwaitResults(worker::UnitResults& results) {
    do {
      if (absl::Status status = job_.hooks.check_cancelled(); !status.ok()) return status;
      if (std::chrono::steady_clock::now() > job_.deadline)
        return OverLimit(v1::CompileResponse::TIME);
      if (results.units().empty() && missing_.empty()) {
        return unit_limit_ != v1::CompileResponse::NO_LIMIT ? OverLimit(unit_limit_)
                                                            : Whole("its plan is malformed");
      }
      UnitExecutor::Progress progress = executor_.Take(
          results.units().empty() ? kCancelCheckInterval : std::chrono::milliseconds(0));
      if (Ending ending = Hold(Keep(std::move(progress.results), results))) return ending;
      if (progress.failure) return EndOfUnit(*std::move(progress.failure));
      for (const auto& [number, limit] : progress.over_limit) {
        missing_.erase(number);
        unit_limit_ = std::max(unit_limit_, limit);
      }
    } while (results.units().empty());
    return std::nullopt;
  }

  void ShowProgress(uint32_t newly_done, uint32_t to_come) {
    done_ += newly_done;
    const auto now = std::chrono::steady_clock::now();
    if (!job_.hooks.on_progress || now - last_shown_ < kProgressInterval) return;
    last_shown_ = now;
    v1::Progress progress;
    progress.set_done(done_);
    progress.set_total(std::min<uint64_t>(uint64_t{units_} + to_come, UINT32_MAX));
    job_.hooks.on_progress(progress);
  }

  // Returns how many bytes the results have.
  uint64_t Keep(std::vector<std::pair<uint32_t, std::string>> compiled,
                worker::UnitResults& results) {
    uint64_t total = 0;
    std::vector<std::pair<CacheKey, std::string>> entries;
    for (auto& [number, bytes] : compiled) {
      results.add_units(number);
      results.add_results(bytes);
      total += bytes.size();
      Missing unit = std::move(missing_.extract(number).mapped());
      if (unit.cached != nullptr && job_.cache->VerifyUnit(unit.key, *unit.cached, bytes)) {
        ++reused_;
      } else {
        entries.emplace_back(std::move(unit.key), std::move(bytes));
      }
    }
    if (job_.cache != nullptr)
      job_.cache->InsertUnits(std::move(entries), job_.origin.may_write(),
                              job_.request.transient());
    return total;
  }

  // A fork that compiles units does not speak for the job.
  absl::StatusOr<worker::JobEvent> EndOfUnit(absl::StatusOr<worker::JobEvent> end) const {
    if (!end.ok() || end->has_unusable() || end->response().crash().killed()) return end;
    if (end->response().exceeded_limit() == v1::CompileResponse::TIME)
      return OverLimit(v1::CompileResponse::TIME);
    return WholeAfterUnitFailed(*end);
  }

  worker::JobEvent OverLimit(v1::CompileResponse::Limit limit) const {
    worker::JobEvent event;
    FailOverLimit(*event.mutable_response(), limit, limits_, v1::OPTIMIZE);
    return event;
  }

  worker::JobEvent Conclude(worker::JobEvent event, v1::Phase phase) const {
    // The fault may be in the cutting, which must not cost the caller an object.
    const bool crashed = (event.response().has_crash() && !event.response().crash().killed()) ||
                         event.response().exceeded_limit() == v1::CompileResponse::STACK;
    // A searcher has all its results before it gives a reason.
    const bool is_search = plan_.planner == worker::Assignment::SEARCHER;
    const bool may_show_order = crashed || (event.has_whole_reason() && !is_search);
    if (may_show_order && units_ > 0 && phase < v1::CODEGEN) return WholeAfterUnitFailed(event);
    if (crashed) {
      return Whole(absl::StrCat(is_search ? "searching" : "cutting",
                                " it failed: ", event.response().crash().message()));
    }
    if (event.has_response() && job_.cache != nullptr)
      job_.cache->CountUnits(reused_, units_ - reused_);
    return event;
  }

  Pool& pool_;
  const PlannedJob& job_;
  const Plan& plan_;
  const v1::Limits& limits_;
  const CacheKey settings_key_;
  std::deque<Part> parts_;
  uint64_t held_bytes_ = 0;
  uint32_t units_ = 0;
  uint32_t reused_ = 0;
  uint32_t done_ = 0;
  std::chrono::steady_clock::time_point last_shown_;
  v1::CompileResponse::Limit unit_limit_ = v1::CompileResponse::NO_LIMIT;
  std::unordered_map<uint32_t, Missing> missing_;
  // Declared last, since its threads use the other members.
  UnitExecutor executor_;
};

}  // namespace

absl::StatusOr<PlanEnd> RunPlan(Pool& pool, const PlannedJob& job, const Plan& plan) {
  PlanEnd end;
  const auto run = [&] {
    Attempt attempt(pool, job, plan);
    absl::StatusOr<worker::JobEvent> event = attempt.Run();
    end.units = attempt.units();
    end.reused_units = attempt.reused_units();
    return event;
  };
  ASSIGN_OR_RETURN(end.event, pool.OnceMoreIfKilled(run));
  if (end.event.has_whole_reason())
    end.event.set_whole_reason(Abbreviate(end.event.whole_reason(), kMaxReasonBytes));
  return end;
}

}  // namespace kiln
