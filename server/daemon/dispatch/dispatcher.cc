#include "server/daemon/dispatch/dispatcher.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "server/daemon/dispatch/unit_settings.h"
#include "server/daemon/dispatch/ways.h"
#include "server/daemon/queue/refusal.h"
#include "server/job/job.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

void PrependQueueTime(v1::CompileResponse& response, std::chrono::duration<double> waited) {
  auto& phases = *response.mutable_statistics()->mutable_phases();
  v1::Statistics::PhaseTime& queue = *phases.Add();
  queue.set_phase(v1::QUEUE);
  queue.set_seconds(waited.count());
  std::rotate(phases.pointer_begin(), phases.pointer_end() - 1, phases.pointer_end());
}

}  // namespace

absl::StatusOr<v1::CompileResponse> Dispatcher::Compile(v1::CompileRequest& request,
                                                        const Origin& origin,
                                                        const Uploader& upload,
                                                        const JobHooks& hooks) {
  const Claim claim = {origin.caller, request.priority() == v1::CompileRequest::INTERACTIVE};
  ASSIGN_OR_RETURN(v1::CompileResponse response, Answer({request, origin, claim, upload, hooks}));
  response.set_format_version(wire::kReplyFormatVersion);
  response.set_module_name(ModuleName(request));
  response.set_compiler_identity(capabilities().compiler_identity());
  response.set_llvm_version(capabilities().llvm_version());
  if (response.cache_hit() && response.has_incremental())
    response.mutable_incremental()->set_reused_units(response.incremental().units());
  if (response.cache_hit() && response.has_search())
    response.mutable_search()->set_reused_units(response.search().units());
  response.set_request_id(origin.request_id);
  return response;
}

absl::StatusOr<v1::CompileResponse> Dispatcher::Answer(const Call& call) {
  // Before the rest, since the server that the caller wants may know fields that this one does not.
  RETURN_IF_ERROR(CheckIdentity(call.request));
  RETURN_IF_ERROR(CheckRequest(call.request, capabilities().limits()));
  if (cache_ != nullptr && !call.request.no_cache()) {
    ASSIGN_OR_RETURN(v1::CompileResponse response, AnswerThroughCache(call));
    cache_->CountAnswer(response.cache_hit());
    return response;
  }
  ASSIGN_OR_RETURN(JobResult result, CompileAlone(call));
  return std::move(result.response);
}

absl::StatusOr<v1::CompileResponse> Dispatcher::AnswerThroughCache(const Call& call) {
  // An object that is made from a caller's units is no more to be trusted than they are.
  const CacheKeys keys =
      cache_->KeysFor(call.request, MayHaveUnits(call.request) ? call.origin.unit_scope : "");
  ASSIGN_OR_RETURN(std::optional<v1::CompileResponse> cached, FindCached(call, keys));
  const bool may_write = call.origin.may_write();
  if (cached) {
    if (may_write && cache_->ShouldVerify())
      return CompileAndCompare(call, keys, *std::move(cached));
    RETURN_IF_ERROR(call.upload({}, call.request, absl::OkStatus));
    cached->set_cache_hit(true);
    return *std::move(cached);
  }
  ASSIGN_OR_RETURN(std::optional<JobResult> result, FollowIdentical(call, keys));
  if (!result) {
    // Nobody may follow a read-only caller's job, since its result is not to be trusted.
    ASSIGN_OR_RETURN(result, may_write ? CompileAndStore(call, keys) : CompileAlone(call));
  }
  return std::move(result->response);
}

// A hit counts against the queue before it is unpacked, since many calls may want one large result.
absl::StatusOr<std::optional<v1::CompileResponse>> Dispatcher::FindCached(const Call& call,
                                                                          const CacheKeys& keys) {
  std::optional<Queue::Lease> hold;
  absl::Status refusal;
  std::optional<v1::CompileResponse> cached = cache_->Find(keys, [&](uint64_t bytes) {
    hold.reset();
    // The result is in memory twice: as bytes, and parsed.
    absl::StatusOr<Queue::Lease> lease = queue_.Hold(call.origin.caller, 2 * bytes);
    refusal = lease.status();
    if (lease.ok()) hold.emplace(*std::move(lease));
    return refusal.ok();
  });
  if (!cached) RETURN_IF_ERROR(refusal);
  return cached;
}

// A follower needs neither a place nor an upload.
absl::StatusOr<std::optional<JobResult>> Dispatcher::FollowIdentical(const Call& call,
                                                                     const CacheKeys& keys) {
  ASSIGN_OR_RETURN(const Queue::Lease hold,
                   queue_.Hold(call.origin.caller, call.request.SpaceUsedLong()));
  ASSIGN_OR_RETURN(std::optional<JobResult> result,
                   single_flight_.Follow({keys, call.claim, call.hooks.check_cancelled}));
  if (result) RETURN_IF_ERROR(call.upload({}, call.request, absl::OkStatus));
  return result;
}

absl::StatusOr<JobResult> Dispatcher::CompileAndStore(const Call& call, const CacheKeys& keys) {
  ASSIGN_OR_RETURN(const auto ticket, AdmitAndUpload(call));
  const auto work = [&](const CancelCheck& anyone_waits) -> absl::StatusOr<JobResult> {
    // An identical job may have ended since the look-up.
    if (std::optional<v1::CompileResponse> cached = cache_->FindLocally(keys)) {
      cached->set_cache_hit(true);
      return JobResult{.response = *std::move(cached)};
    }
    ASSIGN_OR_RETURN(
        JobResult result,
        RunInTurn(*ticket, call, {anyone_waits, call.hooks.on_phase, call.hooks.on_progress}));
    cache_->Insert(keys, result.response, result.depends_on_names);
    return result;
  };
  return single_flight_.Run({keys, call.claim, call.hooks.check_cancelled}, *ticket, work);
}

absl::StatusOr<v1::CompileResponse> Dispatcher::CompileAndCompare(const Call& call,
                                                                  const CacheKeys& keys,
                                                                  v1::CompileResponse cached) {
  ASSIGN_OR_RETURN(JobResult fresh, CompileAlone(call));
  // A limit or a kill says nothing about the entry.
  if (fresh.response.outcome() == v1::CompileResponse::OVER_LIMIT ||
      fresh.response.crash().killed() || cache_->Verify(keys, cached, fresh.response)) {
    cached.set_cache_hit(true);
    return cached;
  }
  cache_->Insert(keys, fresh.response, fresh.depends_on_names);
  v1::Diagnostic& warning = *fresh.response.add_diagnostics();
  warning.set_severity(v1::Diagnostic::WARNING);
  warning.set_message(
      "the cache's result differed from this fresh one; change kilnd's --cache-salt, and please "
      "report the module");
  return std::move(fresh.response);
}

absl::StatusOr<JobResult> Dispatcher::CompileAlone(const Call& call) {
  ASSIGN_OR_RETURN(const auto ticket, AdmitAndUpload(call));
  return RunInTurn(*ticket, call, call.hooks);
}

absl::StatusOr<std::unique_ptr<Queue::Ticket>> Dispatcher::AdmitAndUpload(const Call& call) {
  ASSIGN_OR_RETURN(auto ticket, queue_.Admit(call.claim, MemoryBytes(call.request)));
  const std::vector<int> missing = MissingInputs(call.request);
  RETURN_IF_ERROR(call.upload(missing, call.request, [&] { return ticket->CheckPlace(); }));
  RETURN_IF_ERROR(SealJob(call.request, missing));
  call.hooks.on_phase(v1::QUEUE);
  return ticket;
}

absl::StatusOr<JobResult> Dispatcher::RunInTurn(Queue::Ticket& ticket, const Call& call,
                                                const JobHooks& hooks) {
  const Clock::time_point queued = Clock::now();
  ASSIGN_OR_RETURN(const Queue::Turn turn, ticket.TakeTurn(hooks.check_cancelled));
  const Clock::duration waited = Clock::now() - queued;
  ResultCache* units = call.request.no_cache() ? nullptr : cache_;
  ASSIGN_OR_RETURN(JobResult result, RunJob(pool_, {call.request, ticket, units, call.origin, hooks,
                                                    pool_.NextDeadline()}));
  PrependQueueTime(result.response, waited);
  return result;
}

absl::Status Dispatcher::CheckIdentity(const v1::CompileRequest& request) const {
  const std::string& required = request.required_compiler_identity();
  if (required.empty() || required == capabilities().compiler_identity()) return absl::OkStatus();
  return Refusal(absl::StatusCode::kAborted, wire::kCompilerIdentity,
                 absl::StrCat("this server's compiler is ", capabilities().compiler_identity(),
                              ", but the request requires ", required,
                              "; try again once the upgrade is over, or require this one"));
}

}  // namespace kiln
