#include "client/kiln-lsp/front_end.h"

#include <sys/mman.h>

#include <semaphore>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "client/driver/driver_plan.h"
#include "client/kiln-lsp/compile_commands.h"
#include "client/support/launcher.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"
#include "proto/common/file_io.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "proto/common/unique_fd.h"

namespace kiln::lsp {
namespace {

namespace fs = std::filesystem;

// The build's command, for our own clang, with positions in the IR and plain messages.
Command DriverCommand(const Command& words, const std::string& clang) {
  constexpr llvm::StringRef kLaunchers[] = {"ccache", "sccache", "distcc", "icecc", "kiln-cc"};
  auto word = words.begin();
  const auto name = [&] { return fs::path(*word).filename().string(); };
  while (word + 1 != words.end() && llvm::is_contained(kLaunchers, name())) ++word;

  // What the compiler's name implied.
  Command command = {clang};
  const std::string compiler = name();
  if (llvm::SmallVector<llvm::StringRef> parts;
      llvm::Regex("^((riscv|amdgcn).*)-(gcc|cc|clang|g\\+\\+|c\\+\\+)").match(compiler, &parts)) {
    command.push_back("--target=" + parts[1].str());
  }
  if (llvm::StringRef(compiler).contains("++")) command.emplace_back("--driver-mode=g++");
  if (compiler == "hipcc") command.emplace_back("-xhip");

  std::copy_if(word + 1, words.end(), std::back_inserter(command),
               [](const std::string& flag) { return flag != "--" && !flag.starts_with("-cuid="); });
  command.insert(
      command.end(),
      {"-c", "-w", "-gline-tables-only", "-gcolumn-info", "-gno-split-dwarf",
       "-gno-record-command-line", "-fdebug-compilation-dir=/", "-fno-lto", "-fno-sanitize=all",
       "-fno-gpu-rdc", "-fuse-cuid=none", "-fno-color-diagnostics", "-fno-caret-diagnostics",
       "-fshow-column", "-fdiagnostics-format=clang", "-fmessage-length=0"});
  // For --offload-arch=native, the driver runs whatever this flag names.
  command.emplace_back("--offload-arch-tool=" KILN_LLVM_TOOLS "/offload-arch");
  return command;
}

// Leaves out what would write a file, or rename one in the line tables.
Command WithoutSideEffects(const Command& job) {
  constexpr llvm::StringRef kWithValue[] = {"-dependency-file",  "-MT",
                                            "-stack-usage-file", "-serialize-diagnostic-file",
                                            "-opt-record-file",  "-opt-record-format",
                                            "-opt-record-passes"};
  constexpr llvm::StringRef kPrefixes[] = {"-fdebug-prefix-map=", "-Rpass", "-ftime-"};
  Command kept;
  for (size_t i = 0; i < job.size(); ++i) {
    const llvm::StringRef word = job[i];
    if (llvm::is_contained(kWithValue, word)) {
      ++i;
    } else if (llvm::none_of(kPrefixes, [&](llvm::StringRef p) { return word.starts_with(p); })) {
      kept.push_back(job[i]);
    }
  }
  return kept;
}

// The plan's own program follows from flags such as -ccc-install-dir. LLVM's options are for the
// request, where the server checks them.
Command AsOurFrontEnd(const Command& planned, const std::string& clang) {
  Command command = {clang};
  for (size_t i = 1; i < planned.size(); ++i) {
    if (planned[i] == "-mllvm") {
      ++i;
    } else {
      command.push_back(planned[i]);
    }
  }
  return command;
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
  // An editor that restores a session opens all its files at once.
  static std::counting_semaphore<> cores(std::max(std::thread::hardware_concurrency(), 1U));
  while (!cores.try_acquire_for(std::chrono::milliseconds(20))) {
    if (options.stop.stop_requested()) return absl::CancelledError();
  }
  const absl::Cleanup release = [] { cores.release(); };
  return RunCapturing(command, options);
}

}  // namespace

FrontEnd::FrontEnd(std::string path, const Settings& settings)
    : path_(std::move(path)), settings_(settings) {}

absl::StatusOr<FrontEnd::Result> FrontEnd::Run(const Buffers& buffers,
                                               const std::stop_token& stop) {
  std::error_code error;
  const fs::path database = FindDatabase(path_, settings_.compile_commands_folder);
  const std::pair version(database, fs::last_write_time(database, error));
  // A failure may have been mended in some other file.
  if (std::exchange(planned_from_, version) != version ||
      !(job_.ok() || absl::IsNotFound(job_.status())))
    job_ = Plan(database);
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

absl::StatusOr<FrontEnd::Job> FrontEnd::Plan(const fs::path& database) const {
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
    const auto plan = cc::AskDriver(DriverCommand(command.words, settings_.clang),
                                    {.folder = command.folder, .no_input = true});
    if (!plan.ok()) {
      why_none = DriverFailure(plan.status(), settings_.clang);
      continue;
    }
    for (const cc::Plan::Job& planned : plan->jobs()) {
      Command words = WithoutSideEffects(cc::CommandOf(planned, "unused"));
      // So that every position names the file as the editor does.
      words.back() = path_;
      std::variant<cc::SplitJob, cc::Local> job = cc::Split(words);
      if (auto* split = std::get_if<cc::SplitJob>(&job)) {
        split->front_end = AsOurFrontEnd(split->front_end, settings_.clang);
        jobs.push_back({.folder = command.folder, .split = std::move(*split)});
      } else if (const auto& local = std::get<cc::Local>(job); local.compiles_our_target) {
        why_none =
            absl::FailedPreconditionError("Kiln cannot honour this file's compile command (" +
                                          local.reason + "), so it shows nothing here");
      }
    }
  }
  if (jobs.empty()) return why_none;
  const auto chosen = std::ranges::find(
      jobs, settings_.gpu, [](const Job& job) { return job.split.request.target().cpu(); });
  return chosen == jobs.end() ? jobs.front() : *chosen;
}

}  // namespace kiln::lsp
