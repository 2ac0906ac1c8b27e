#include "client/kiln-cc/served_command.h"

#include "client/driver/answers.h"
#include "client/driver/clang_build.h"
#include "client/driver/front_end_process.h"
#include "client/driver/snapshots.h"
#include "client/kiln-cc/ccache.h"
#include "client/kiln-cc/direct_hits.h"
#include "client/kiln-cc/result_files.h"
#include "client/kiln-cc/saved_reply.h"
#include "client/support/files.h"
#include "client/support/launcher.h"
#include "client/support/local_runs.h"
#include "client/support/notable_remarks.h"
#include "client/support/reply_files.h"
#include "proto/common/file_io.h"
#include "proto/common/mutex.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln::cc {
namespace {

using Reply = absl::StatusOr<v1::CompileResponse>;

// The real compiler may have to read it too, so a copy takes its place.
absl::StatusOr<std::string> TakeStandardInput() {
  ASSIGN_OR_RETURN(std::string bytes, ReadFile("-"));
  RETURN_IF_ERROR(ReplaceStandardInput(bytes));
  return bytes;
}

std::optional<Local> WhyDeclined(const v1::CompileRequest& request, const Reply& reply) {
  std::optional<Local> local = WhyUnusable(reply, KILN_LLVM_VERSION);
  if (!local && !reply->has_transcript()) return Unsupported("LLVM printed text", Explain(reply));
  if (!local || !absl::IsInvalidArgument(reply.status())) return local;
  for (const std::string& option : request.codegen().llvm_options()) {
    if (Contains(local->detail, "'" + option + "'")) local->reason = "flag -mllvm " + option;
  }
  return local;
}

// LLVM gives more reasons for a pragma's failure once anyone asks for remarks.
bool HasUnaskedReasons(const v1::CompileResponse& reply) {
  return std::ranges::any_of(reply.transcript().entries(), [](const v1::Transcript::Entry& entry) {
    return entry.has_remark() && entry.remark().pass().empty();
  });
}

// A service that is away, or cannot say, has nothing compared.
Answer TakeSnapshotStep(const Event::Snapshot& snapshot) {
  Answer answer;
  if (snapshot.has_runner()) {
    CountRun(kResumed);
    return answer;
  }
  v1::CheckSnapshotRequest request;
  if (snapshot.has_agreed()) request.set_agreed(snapshot.agreed());
  CallService([&](const Client& client) {
    const auto reply = client.CheckSnapshot(request, Briefly());
    answer.set_should_compare(reply.ok() && reply->should_compare());
    return reply.status();
  }).IgnoreError();
  return answer;
}

// The answers to one run of the front end, and what is known when it ends.
class Session {
 public:
  std::optional<Answer> Take(Event& event, const std::stop_token& stop) {
    if (event.has_compile()) return Compile(*event.mutable_compile(), stop);
    if (event.has_snapshot()) return TakeSnapshotStep(event.snapshot());
    const MutexLock lock(mutex_);
    if (event.has_planned()) return Begin(event.planned());
    if (event.has_finishes_locally()) return FinishLocally(LocalOf(event.finishes_locally()));
    observed_.MergeFrom(event.observations());
    return Answer();
  }

  Outcome End(std::variant<Finished, Local> end, const DirectHits& hits) {
    const MutexLock lock(mutex_);
    if (early_end_) return *early_end_;
    if (const auto* local = std::get_if<Local>(&end)) return *local;
    Done done = {.finished = std::get<Finished>(std::move(end)), .local_reason = local_reason_};
    if (done.finished.exit_status != 0) {
      if (local_reason_.empty() && !has_asked_) done.local_reason = "command failed";
      return done;
    }
    // All of them or none: a gate would take a missing GPU for one that was dropped.
    if (local_reason_.empty() && has_every_reply_) {
      done.saving = replies_.Write([&](const std::string& path) KILN_REQUIRES(mutex_) {
        observed_.add_written()->set_path(path);
      });
    }
    // The service may well take next time what it declined now.
    if (hits.can_store() && !was_declined_ && done.saving.ok()) {
      Result result;
      result.set_output(done.finished.output);
      result.set_messages(done.finished.errors);
      result.set_compiles(plan_.compiles());
      result.set_local_reason(local_reason_);
      hits.Store(observed_, std::move(result));
    }
    return done;
  }

 private:
  std::optional<Answer> Begin(const Event::Planned& plan) KILN_REQUIRES(mutex_) {
    plan_ = plan;
    if (!plan.compiles()) local_reason_ = NoCompile().reason;
    if (plan.compiles() && WouldMisleadCcache()) return EndEarly(LeftToCcache());
    Answer answer;
    if (plan.reads_standard_input()) {
      absl::StatusOr<std::string> input = TakeStandardInput();
      if (!input.ok()) {
        // Some of it may have been read, so the compiler must not go on with the rest.
        return EndEarly(
            Local{Local::Kind::kWrongSettings, "", std::string(input.status().message())});
      }
      answer.set_standard_input(*std::move(input));
    }
    return answer;
  }

  std::optional<Answer> Compile(Event::Compile& job, const std::stop_token& stop) {
    v1::CompileRequest& request = *job.mutable_request();
    request.set_incremental(WantsIncremental());
    request.set_search(WantsSearch());
    const bool saves = SavesReplies() && request.emit() == v1::Output::OBJECT;
    if (saves) {
      *request.mutable_remarks() = NotableRemarkOptions();
      request.mutable_front_end()->set_measures_functions(true);
    }
    Reply reply = CompileForLauncher(request, stop);
    std::string json;
    if (saves && reply.ok()) {
      reply->set_module_name(ToUtf8(job.source()));
      json = FormatSavedReply(*reply, /*one_line=*/true);
      request.clear_remarks();
      if (HasUnaskedReasons(*reply)) reply = CompileForLauncher(request, stop);
    }

    const MutexLock lock(mutex_);
    if (stop.stop_requested()) return std::nullopt;
    if (const std::optional<Local> local = WhyDeclined(request, reply)) {
      was_declined_ = true;
      return FinishLocally(*local);
    }
    has_asked_ = true;
    if (const std::string& reason = reply->incremental().whole_reason(); !reason.empty())
      CountRun(std::string(kWhole) + reason.substr(0, reason.find(':')));
    if (const std::string& reason = reply->search().idle_reason(); !reason.empty())
      CountRun(std::string(kIdleSearch) + reason.substr(0, reason.find(':')));
    has_every_reply_ &= saves;
    if (saves) replies_.Add(job.output().empty() ? plan_.output() : job.output(), job.job(), json);
    Answer answer;
    *answer.mutable_reply() = *std::move(reply);
    return answer;
  }

  std::optional<Answer> FinishLocally(const Local& local) KILN_REQUIRES(mutex_) {
    if (IsForbidden(local)) return EndEarly(local);
    if (local_reason_.empty()) local_reason_ = local.reason;
    return Answer();
  }

  std::nullopt_t EndEarly(Outcome outcome) KILN_REQUIRES(mutex_) {
    if (!early_end_) early_end_ = std::move(outcome);
    return std::nullopt;
  }

  Mutex mutex_;
  Event::Planned plan_ KILN_GUARDED_BY(mutex_);
  std::optional<Outcome> early_end_ KILN_GUARDED_BY(mutex_);
  std::string local_reason_ KILN_GUARDED_BY(mutex_);
  bool has_asked_ KILN_GUARDED_BY(mutex_) = false;
  bool was_declined_ KILN_GUARDED_BY(mutex_) = false;
  bool has_every_reply_ KILN_GUARDED_BY(mutex_) = true;
  SavedReplies replies_ KILN_GUARDED_BY(mutex_);
  Observations observed_ KILN_GUARDED_BY(mutex_);
};

std::optional<Outcome> Replay(Result result, const Command& command) {
  if (result.compiles() && WouldMisleadCcache()) return LeftToCcache();
  if (result.compiles() && !result.local_reason().empty() && IsStrict()) return std::nullopt;
  // clang will say what is wrong.
  if (!WriteResultFiles(result, command).ok()) return std::nullopt;
  return Done{.finished = {.output = std::move(*result.mutable_output()),
                           .errors = std::move(*result.mutable_messages())},
              .local_reason = result.local_reason(),
              .is_direct_hit = true};
}

}  // namespace

Outcome Serve(const Command& command, const std::filesystem::path& compiler) {
  DirectHits hits(command, compiler);
  if (std::optional<Result> result = hits.Find()) {
    if (std::optional<Outcome> outcome = Replay(*std::move(result), command))
      return *std::move(outcome);
  }
  Start start;
  start.set_compiler(compiler);
  start.set_observes(hits.can_store());
  start.set_mapped_folder(hits.mapped_folder());
  start.set_always_asks(IsStrict() || WantsTransforms() || WantsSearch() || SavesReplies());
  if (WantsIncremental()) AllowSnapshots(start);
  Session session;
  return session.End(RunFrontEnd({.start = std::move(start),
                                  .command = command,
                                  .answer = std::bind_front(&Session::Take, &session)}),
                     hits);
}

}  // namespace kiln::cc
