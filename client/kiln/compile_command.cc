#include "client/kiln/compile_command.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "client/kiln/console.h"
#include "client/kiln/destinations.h"
#include "client/kiln/reproducer.h"
#include "client/support/files.h"
#include "client/support/reply_files.h"
#include "client/support/reply_text.h"
#include "client/support/search_text.h"
#include "client/support/subprocess.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

// What one input came to.
struct Result {
  ExitStatus exit_status = kDone;
  // For standard error.
  std::string messages;
  std::string json;
};

Result Failure(const absl::Status& status, const std::string& subject) {
  return {.exit_status = ExitStatusOf(status),
          .messages = FormatError(subject + std::string(status.message())),
          .json = ""};
}

absl::StatusOr<v1::Input> ReadInput(const std::string& path, v1::Input::Role role) {
  v1::Input input;
  input.set_name(path == "-" ? "<stdin>" : ToUtf8(path));
  input.set_role(role);
  ASSIGN_OR_RETURN(*input.mutable_data(), ReadFile(path));
  return input;
}

class Runner {
 public:
  Runner(const Client& client, const ResultFlags& flags, size_t jobs, bool replaying)
      : client_(client), flags_(flags), console_(jobs), several_(jobs > 1), replaying_(replaying) {}

  // Prints the result's messages, and returns the rest.
  Result Run(const std::string& name, const absl::StatusOr<v1::CompileRequest>& request,
             const Destinations& files) {
    Result result = request.ok() ? Compile(name, *request, files) : Failure(request.status(), "");
    console_.Finish(name, std::exchange(result.messages, {}));
    return result;
  }

 private:
  Result Compile(const std::string& name, const v1::CompileRequest& request,
                 const Destinations& files) {
    if (!files.reproducer.empty()) {
      if (const absl::Status saved = SaveReproducer(files.reproducer, request); !saved.ok())
        return Failure(saved, "");
    }
    CallOptions options = {.timeout = flags_.timeout};
    if (console_.ShowsProgress()) {
      options.on_phase = std::bind_front(&Console::SetPhase, &console_, name);
      options.on_progress = std::bind_front(&Console::SetProgress, &console_, name);
    }
    absl::StatusOr<v1::CompileResponse> response = client_.Compile(request, options);
    if (absl::IsDeadlineExceeded(response.status())) {
      response = absl::DeadlineExceededError(absl::StrCat(
          "stopped at the time limit of ", absl::FormatDuration(absl::FromChrono(flags_.timeout)),
          "; raise --timeout, or simplify the module"));
    }
    if (!response.ok()) return Failure(response.status(), several_ ? name + ": " : "");

    Result result;
    const absl::Status written = WriteOutputs(*response, {.main = files.output,
                                                          .split_dwarf = files.split_dwarf,
                                                          .remarks_yaml = files.remarks_yaml});
    if (!written.ok()) result = Failure(written, "");
    if (response->outcome() != v1::CompileResponse::COMPILED) result.exit_status = kFailed;
    result.messages = Describe(*response, files) + result.messages;
    if (flags_.json) result.json = FormatSavedReply(*std::move(response), /*one_line=*/several_);
    return result;
  }

  std::string Describe(const v1::CompileResponse& response, const Destinations& files) const {
    std::string text = flags_.print_remarks && !flags_.json ? FormatRemarks(response) : "";
    text += FormatDiagnostics(response);
    if (const std::string& reason = response.incremental().whole_reason();
        !reason.empty() && response.outcome() == v1::CompileResponse::COMPILED) {
      text += "kiln: note: " +
              ForTerminal(response.module_name() + " was compiled whole, since " + reason) + "\n";
    }
    if (response.has_search() && response.outcome() == v1::CompileResponse::COMPILED)
      text += "kiln: note: " + SummarizeSearch(response);
    if (response.outcome() == v1::CompileResponse::CRASHED && !replaying_) {
      text += files.reproducer.empty() ? "kiln: note: to report this, add --save-reproducer FILE; "
                                         "`kiln replay FILE` runs it again\n"
                                       : "kiln: note: `kiln replay " +
                                             ForTerminal(files.reproducer) + "` runs this again\n";
    }
    if (flags_.statistics && response.has_target()) text += FormatStatistics(response);
    return text;
  }

  const Client& client_;
  const ResultFlags& flags_;
  Console console_;
  bool several_;
  bool replaying_;
};

absl::StatusOr<v1::CompileRequest> MakeRequest(v1::CompileRequest request, const std::string& input,
                                               const Destinations& files) {
  ASSIGN_OR_RETURN(*request.add_inputs(), ReadInput(input, v1::Input::MODULE));
  if (!files.split_dwarf.empty())
    request.mutable_codegen()->set_split_dwarf_file(ToUtf8(files.split_dwarf));
  return request;
}

absl::StatusOr<size_t> Concurrency(const Client& client, const CompileFlags& flags) {
  if (flags.inputs.size() == 1) return 1;
  ASSIGN_OR_RETURN(const v1::Capabilities capabilities, client.GetCapabilities());
  // One more than the workers, so that the next job is there when a worker comes free.
  return std::min<size_t>(flags.inputs.size(),
                          flags.jobs > 0 ? flags.jobs : capabilities.limits().workers() + 1);
}

ExitStatus Conclude(const std::vector<Result>& results) {
  ExitStatus worst = kDone;
  std::string json;
  for (const Result& result : results) {
    worst = std::max(worst, result.exit_status);
    json += result.json;
  }
  return std::max(worst, Report(WriteFile("-", json)));
}

}  // namespace

ExitStatus RunCompile(const Client& client, const CompileFlags& flags) {
  const auto plan = PlanDestinations(flags);
  if (!plan.ok()) return std::max(Report(plan.status()), kWrongUsage);
  v1::CompileRequest shared = flags.settings;
  for (const std::string& path : flags.libraries) {
    auto library = ReadInput(path, v1::Input::LIBRARY);
    if (!library.ok()) return Report(library.status());
    *shared.add_inputs() = *std::move(library);
  }
  const auto concurrency = Concurrency(client, flags);
  if (!concurrency.ok()) return Report(concurrency.status());

  Runner runner(client, flags.results, flags.inputs.size(), /*replaying=*/false);
  const std::vector<size_t> order = LargestFirst(flags.inputs);
  std::vector<Result> results(order.size());
  InParallel(order.size(), *concurrency, [&](size_t next) {
    const std::string& input = flags.inputs[order[next]];
    const Destinations& files = (*plan)[order[next]];
    results[order[next]] = runner.Run(input, MakeRequest(shared, input, files), files);
  });
  return Conclude(results);
}

ExitStatus RunReplay(const Client& client, const std::string& reproducer, ResultFlags flags) {
  auto request = LoadReproducer(reproducer);
  if (!request.ok()) return Report(request.status());
  // The point is to see the compiler run.
  request->set_no_cache(true);
  flags.print_remarks = !request->remarks().has_limit() || request->remarks().limit() > 0;

  CompileFlags as_compile;
  as_compile.inputs = {reproducer};
  as_compile.settings.set_emit(request->emit());
  as_compile.results = flags;
  if (flags.output.empty()) as_compile.results.output = "/dev/null";
  const auto plan = PlanDestinations(as_compile);
  if (!plan.ok()) return std::max(Report(plan.status()), kWrongUsage);
  return Conclude(
      {Runner(client, flags, 1, /*replaying=*/true).Run(reproducer, request, plan->front())});
}

}  // namespace kiln
