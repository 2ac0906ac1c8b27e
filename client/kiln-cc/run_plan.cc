#include "client/kiln-cc/run_plan.h"

#include <algorithm>
#include <thread>

#include "client/driver/cc1_job.h"
#include "client/driver/driver_plan.h"
#include "client/driver/scratch_folder.h"
#include "client/kiln-cc/ccache.h"
#include "client/support/launcher.h"
#include "client/support/notable_remarks.h"
#include "client/support/reply_files.h"
#include "proto/common/text.h"

namespace kiln::cc {
namespace {

namespace fs = std::filesystem;

// One job's end. With a reason, the whole command goes to the real compiler.
struct Step {
  Done done;
  std::optional<Local> local;
  // For KILN_SAVE_REPLY. Empty if there is none to save.
  std::string reply_json = {};
};

Step Declined(Local local) { return {.done = {}, .local = std::move(local)}; }

// The module's header holds the source's path as it was given, even under -ffile-prefix-map. The
// object gets only its last part, so dropping the rest lets two checkouts share their results.
void DropFolderFromHeader(std::string& text) {
  constexpr std::string_view kSourceName = "\nsource_filename = \"";
  const size_t line = text.find(kSourceName);
  if (!text.starts_with("; ModuleID = ") || line == std::string::npos) return;
  const size_t name = line + kSourceName.size();
  const size_t slash = text.rfind('/', text.find('"', name));
  const size_t last_part = slash != std::string::npos && slash >= name ? slash + 1 : name;
  text.replace(0, last_part, kSourceName.substr(1));
}

Step CompileThroughService(SplitJob job) {
  absl::StatusOr<Finished> front_end = RunCapturing(job.front_end);
  if (!front_end.ok())
    return Declined(Unsupported("front end failed", std::string(front_end.status().message())));
  Step step;
  step.done = {.exit_status = front_end->exit_status, .messages = std::move(front_end->errors)};
  if (step.done.exit_status != 0) return step;

  v1::Input& module = *job.request.add_inputs();
  module.set_name("module.ll");
  module.set_data(std::move(front_end->output));
  DropFolderFromHeader(*module.mutable_data());
  job.request.set_incremental(WantsIncremental());
  if (SavesReplies()) *job.request.mutable_remarks() = NotableRemarkOptions();
  absl::StatusOr<v1::CompileResponse> reply = CompileForLauncher(job.request);
  if (reply.ok()) reply->set_module_name(ToUtf8(job.source));
  if (std::optional<Local> local = WhyUnusable(reply, KILN_LLVM_VERSION))
    return Declined(*std::move(local));
  // Only clang has the source positions, and the pragmas that turn a warning on or off.
  const auto matters = [&](const v1::Diagnostic& diagnostic) {
    return !job.ignores_warnings || diagnostic.severity() != v1::Diagnostic::WARNING;
  };
  if (std::ranges::any_of(reply->diagnostics(), matters)) {
    step = Declined(Unsupported("back end warned", Explain(reply)));
  } else if (!WriteOutputs(*reply, {.main = job.object, .split_dwarf = job.dwo}, Links::kReplace)
                  .ok()) {
    step.local = NoCompile("cannot write the output");
  }
  // The reply is saved even if a warning sends the job to clang, which makes the same code.
  if (SavesReplies()) step.reply_json = FormatSavedReply(*std::move(reply), /*one_line=*/true);
  return step;
}

Step RunOrdinary(const Command& command) {
  Step step;
  const absl::StatusOr<Finished> finished = RunCapturing(command);
  if (finished.ok() && finished->output.empty()) {
    step.done = {.exit_status = finished->exit_status, .messages = finished->errors};
  } else {
    step.done.exit_status = -1;
  }
  return step;
}

// The compiles of a plan are independent, such as one for each --offload-arch, so they run in
// parallel. The other jobs may need their outputs, and follow in order.
std::vector<Step> RunSteps(const std::vector<Command>& commands,
                           const std::vector<std::variant<SplitJob, Local>>& jobs) {
  std::vector<Step> steps(jobs.size());
  InParallel(jobs.size(), std::thread::hardware_concurrency(), [&](size_t i) {
    if (const auto* split = std::get_if<SplitJob>(&jobs[i]))
      steps[i] = CompileThroughService(*split);
  });
  const auto failed = [](const Step& step) { return step.local || step.done.exit_status != 0; };
  for (size_t i = 0; i < jobs.size() && std::ranges::none_of(steps, failed); ++i) {
    if (std::holds_alternative<Local>(jobs[i])) steps[i] = RunOrdinary(commands[i]);
  }
  return steps;
}

// All of them or none: a gate would take a missing GPU for one that was dropped.
std::optional<SavedReplies> GatherReplies(const std::vector<Step>& steps,
                                          const std::vector<std::variant<SplitJob, Local>>& jobs,
                                          SavedReplies replies) {
  for (size_t i = 0; i < jobs.size(); ++i) {
    const auto* split = std::get_if<SplitJob>(&jobs[i]);
    if (split == nullptr) continue;
    if (steps[i].reply_json.empty()) return std::nullopt;
    replies.Add(split->object, steps[i].reply_json);
  }
  return replies;
}

// Why the plan as a whole is not for the service, if it is not.
std::optional<Local> Refuse(const Plan& plan, const Command& command, const fs::path& compiler,
                            const std::vector<std::variant<SplitJob, Local>>& jobs) {
  Local ordinary = NoCompile();
  bool any_split = false;
  for (const auto& job : jobs) {
    const auto* local = std::get_if<Local>(&job);
    any_split |= local == nullptr;
    if (local != nullptr && local->CompilesOurTarget()) return *local;
    if (local != nullptr && local->kind != Local::Kind::kNoCompile) ordinary = *local;
  }
  if (!any_split) return ordinary;
  if (plan.clang_version() != KILN_LLVM_VERSION) return Unsupported("other clang version");
  // A script around clang can take flags from anywhere, and do more than the plan shows.
  if (compiler != FindCompiler({plan.jobs(0).words(0)})) return Unsupported("other compiler");
  if (const std::string flag = FindDriverOnlyFlag(command); !flag.empty())
    return Unsupported("flag " + flag);
  return std::nullopt;
}

}  // namespace

Outcome RunPlan(const Plan& plan, const Command& command, const fs::path& compiler,
                std::optional<SavedReplies>& replies) {
  std::optional<ScratchFolder> scratch;
  if (UsesTemporaryFiles(plan) && scratch.emplace().path().empty())
    return Unsupported("no temporary folder");
  std::vector<Command> commands;
  std::vector<std::variant<SplitJob, Local>> jobs;
  for (const Plan::Job& job : plan.jobs()) {
    jobs.push_back(Split(commands.emplace_back(CommandOf(job, scratch ? scratch->path() : ""))));
  }
  if (std::optional<Local> refusal = Refuse(plan, command, compiler, jobs)) return *refusal;
  if (WouldMisleadCcache()) return LeftToCcache();

  const std::vector<Step> steps = RunSteps(commands, jobs);
  replies =
      GatherReplies(steps, jobs, SavedReplies(commands.back(), scratch ? scratch->path() : ""));

  Done done = {.exit_status = 0, .messages = plan.messages()};
  for (const Step& step : steps) {
    if (step.local) return *step.local;
    done.messages += step.done.messages;
    if (step.done.exit_status == 0) continue;
    // Except for an error in a lone source, the driver adds messages of its own and cleans up.
    if (step.done.exit_status != 1 || jobs.size() > 1) return NoCompile("command failed");
    std::error_code error;
    if (const std::string& object = std::get<SplitJob>(jobs[0]).object;
        fs::is_regular_file(object, error))
      fs::remove(object, error);
    done.exit_status = 1;
  }
  return done;
}

}  // namespace kiln::cc
