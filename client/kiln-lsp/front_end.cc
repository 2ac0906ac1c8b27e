#include "client/kiln-lsp/front_end.h"

#include <sys/mman.h>

#include <semaphore>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "client/driver/driver_plan.h"
#include "client/kiln-lsp/compile_commands.h"
#include "client/kiln-lsp/safe_command.h"
#include "client/support/launcher_variables.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"
#include "proto/common/file_io.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "proto/common/unique_fd.h"

namespace kiln::lsp {
namespace {

namespace fs = std::filesystem;

// clang runs in the entry's folder, where a relative name would be the project's own program.
std::string AbsoluteProgram(const std::string& name) {
  const llvm::ErrorOr<std::string> found = llvm::sys::findProgramByName(name);
  std::error_code error;
  return found ? fs::absolute(*found, error).string() : "";
}

absl::Status CannotHonour(const std::string& reason) {
  return absl::FailedPreconditionError("Kiln cannot honour this file's compile command (" + reason +
                                       "), so it shows nothing here");
}

absl::Status DriverFailure(const absl::Status& status, const std::string& clang) {
  const std::string printed(status.message());
  if (absl::IsNotFound(status))
    return absl::FailedPreconditionError(printed + "; install it, or name it with --clang");
  const llvm::StringRef error = llvm::StringRef(printed).split("error: ").second.split('\n').first;
  return absl::FailedPreconditionError(clang + " cannot follow this file's compile command: " +
                                       (error.empty() ? printed : error.str()));
}

std::vector<v1::Diagnostic> ParseErrors(llvm::StringRef printed, const std::string& path) {
  const llvm::Regex error_line("^(.*):([0-9]+):([0-9]+): (fatal )?error: (.*)$");
  const std::string included_here = "In file included from " + path + ":";
  std::vector<v1::Diagnostic> errors;
  uint32_t include_line = 0;
  for (llvm::StringRef text : llvm::split(printed, '\n')) {
    llvm::SmallVector<llvm::StringRef> parts;
    if (text.consume_front(included_here)) text.consumeInteger(10, include_line);
    if (!error_line.match(text, &parts)) continue;
    uint32_t line = include_line;
    uint32_t column = 0;
    const bool is_here = parts[1] == path && llvm::to_integer(parts[2], line, 10) &&
                         llvm::to_integer(parts[3], column, 10);
    v1::Diagnostic& error = errors.emplace_back();
    error.set_message(ToUtf8(is_here ? parts[5] : text));
    error.set_line(line);
    error.set_column(column);
  }
  if (errors.empty())
    errors.emplace_back().set_message("clang's front end failed: " + Abbreviate(printed, 1000));
  for (v1::Diagnostic& error : errors) {
    error.set_severity(v1::Diagnostic::ERROR);
    error.set_file(ToUtf8(path));
  }
  return errors;
}

absl::StatusOr<Finished> RunOnBuffers(Command command, const Buffers& buffers,
                                      const RunOptions& options) {
  std::vector<UniqueFd> copies;
  for (const auto& [path, text] : buffers) {
    const UniqueFd& copy = copies.emplace_back(memfd_create("buffer", MFD_CLOEXEC));
    if (!copy || !WriteAll(copy.get(), text->text()))
      return SystemError(absl::StatusCode::kResourceExhausted, "cannot copy the text for clang");
    command.insert(command.end(),
                   {"-remap-file", absl::StrCat(path, ";/proc/", getpid(), "/fd/", copy.get())});
  }
  return RunCapturing(command, options);
}

}  // namespace

FrontEnd::FrontEnd(std::string path, const Settings& settings)
    : path_(std::move(path)), settings_(settings) {}

absl::StatusOr<FrontEnd::Result> FrontEnd::Run(const Buffers& buffers,
                                               const std::stop_token& stop) {
  // An editor that restores a session opens all its files at once.
  static std::counting_semaphore<> cores(std::max(std::thread::hardware_concurrency(), 1U));
  while (!cores.try_acquire_for(std::chrono::milliseconds(20))) {
    if (stop.stop_requested()) return absl::CancelledError();
  }
  const absl::Cleanup release = [] { cores.release(); };

  std::error_code error;
  const fs::path database = FindDatabase(path_, settings_.compile_commands_folder);
  const std::pair version(database, fs::last_write_time(database, error));
  // A failure may have been mended in some other file.
  if (std::exchange(planned_from_, version) != version ||
      !(job_.ok() || absl::IsNotFound(job_.status())))
    job_ = Plan(database, stop);
  RETURN_IF_ERROR(job_.status());

  absl::StatusOr<Finished> finished = RunOnBuffers(
      job_->split.front_end, buffers, {.folder = job_->folder, .stop = stop, .no_input = true});
  if (!finished.ok()) return absl::FailedPreconditionError(finished.status().message());
  if (finished->exit_status != 0)
    return Result{.request = {}, .errors = ParseErrors(finished->errors, path_)};
  Result result = {.request = job_->split.request, .errors = {}};
  result.request.add_inputs()->set_data(std::move(finished->output));
  result.request.mutable_pipeline()->set_stock(!WantsTransforms());
  return result;
}

absl::StatusOr<FrontEnd::Job> FrontEnd::Plan(const fs::path& database,
                                             const std::stop_token& stop) const {
  std::vector<CompileCommand> commands;
  if (!database.empty()) {
    auto read = ReadCommands(database, path_);
    if (!read.ok()) return absl::FailedPreconditionError(read.status().message());
    commands = *std::move(read);
  }
  std::vector<Job> jobs;
  absl::Status why_none = absl::NotFoundError("not compiled for RISC-V or AMDGPU");
  if (commands.empty() && (path_.ends_with(".cl") || path_.ends_with(".hip"))) {
    why_none = absl::FailedPreconditionError(
        "no compile_commands.json lists this file; add it to one, or give --compile-commands-dir");
  }
  for (const CompileCommand& command : commands) {
    const std::string clang = AbsoluteProgram(settings_.clang);
    if (clang.empty()) {
      return DriverFailure(absl::NotFoundError("cannot run '" + settings_.clang + "'"),
                           settings_.clang);
    }
    if (std::error_code error; !fs::is_directory(command.folder, error)) {
      why_none = absl::FailedPreconditionError("this file's compile command runs in '" +
                                               std::string(command.folder) +
                                               "', which is missing; configure the build again");
      continue;
    }
    const absl::StatusOr<Command> question = SafeDriverCommand(command, clang);
    if (!question.ok()) {
      why_none = CannotHonour(std::string(question.status().message()));
      continue;
    }
    const auto plan =
        cc::AskDriver(*question, {.folder = command.folder, .stop = stop, .no_input = true});
    if (stop.stop_requested()) return absl::CancelledError();
    if (!plan.ok()) {
      why_none = DriverFailure(plan.status(), settings_.clang);
      continue;
    }
    for (const cc::Plan::Job& planned : plan->jobs()) {
      auto job = SafeSplit(cc::CommandOf(planned, "unused"), clang, path_);
      if (auto* split = std::get_if<cc::SplitJob>(&job)) {
        jobs.push_back({.folder = command.folder, .split = std::move(*split)});
      } else if (const auto& local = std::get<Local>(job); local.CompilesOurTarget()) {
        why_none = CannotHonour(local.reason);
      }
    }
  }
  if (jobs.empty()) return why_none;
  const auto chosen = std::ranges::find(
      jobs, settings_.gpu, [](const Job& job) { return job.split.request.target().cpu(); });
  return chosen == jobs.end() ? jobs.front() : *chosen;
}

}  // namespace kiln::lsp
