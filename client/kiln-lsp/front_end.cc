#include "client/kiln-lsp/front_end.h"

#include <semaphore>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/driver/front_end_process.h"
#include "client/driver/linked_clang.h"
#include "client/driver/snapshots.h"
#include "client/driver/user_command.h"
#include "client/kiln-lsp/gcc.h"
#include "client/kiln-lsp/safe_command.h"
#include "client/support/launcher_variables.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln::lsp {
namespace {

namespace fs = std::filesystem;

absl::Status NotOurs() { return absl::NotFoundError("not compiled for RISC-V or AMDGPU"); }

absl::Status CannotHonour(absl::string_view reason) {
  return absl::FailedPreconditionError(absl::StrCat(
      "Kiln cannot honour this file's compile command (", reason, "), so it shows nothing here"));
}

absl::Status Explain(const Local& local, const std::string& clang) {
  const absl::string_view detail = absl::StripAsciiWhitespace(local.detail);
  if (local.kind == Local::Kind::kOtherTarget) return NotOurs();
  if (local.kind == Local::Kind::kNoCompile) {
    return absl::FailedPreconditionError(
        absl::StrCat(clang, " cannot follow this file's compile command: ", detail));
  }
  return CannotHonour(absl::StrCat(local.reason, detail.empty() ? "" : ": ", detail));
}

absl::StatusOr<fs::path> FindClang(const std::string& name) {
  fs::path clang = cc::FindCompiler({name});
  if (clang.empty()) {
    return absl::FailedPreconditionError("cannot run '" + name +
                                         "'; install it, or name it with --clang");
  }
  if (cc::WhyNotLinked(clang)) {
    return absl::FailedPreconditionError(
        "'" + name +
        "' is not the clang that Kiln was built with; name that one with --clang, or "
        "build Kiln again");
  }
  return clang;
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
  if (std::exchange(read_from_, version) != version || !commands_.ok())
    commands_ = database.empty() ? std::vector<CompileCommand>() : ReadCommands(database, path_);
  if (!commands_.ok()) return absl::FailedPreconditionError(commands_.status().message());
  if (commands_->empty() && (path_.ends_with(".cl") || path_.ends_with(".hip"))) {
    return absl::FailedPreconditionError(
        "no compile_commands.json lists this file; add it to one, or give --compile-commands-dir");
  }

  absl::Status why_none = NotOurs();
  for (const std::string& cpu : {settings_.gpu, std::string()}) {
    for (const CompileCommand& command : *commands_) {
      absl::StatusOr<Result> result = RunCommand(command, cpu, buffers, stop);
      if (result.ok() || stop.stop_requested()) return result;
      if (!absl::IsNotFound(result.status())) why_none = result.status();
    }
    if (cpu.empty()) break;
  }
  return why_none;
}

absl::StatusOr<FrontEnd::Result> FrontEnd::RunCommand(const CompileCommand& command,
                                                      const std::string& cpu,
                                                      const Buffers& buffers,
                                                      const std::stop_token& stop) const {
  ASSIGN_OR_RETURN(const fs::path clang, FindClang(settings_.clang));
  if (std::error_code error; !fs::is_directory(command.folder, error)) {
    return absl::FailedPreconditionError("this file's compile command runs in '" +
                                         std::string(command.folder) +
                                         "', which is missing; configure the build again");
  }
  absl::StatusOr<Command> words = SafeDriverCommand(command, clang);
  if (!words.ok()) return CannotHonour(words.status().message());

  cc::Start start;
  start.set_compiler(clang);
  cc::AllowSnapshots(start);
  cc::Start::Editor& editor = *start.mutable_editor();
  editor.set_source(path_);
  editor.set_cpu(cpu);
  editor.set_is_for_gcc(IsGcc(*FindCompiler(command), command.words));
  for (const auto& [path, text] : buffers) {
    cc::Start::Editor::Buffer& buffer = *editor.add_buffers();
    buffer.set_path(path);
    buffer.set_text(text->text());
  }
  cc::Event said;
  const auto end =
      cc::RunFrontEnd({.start = std::move(start),
                       .command = *std::move(words),
                       .options = {.folder = command.folder, .stop = stop, .no_input = true},
                       .answer = [&](cc::Event& event, const std::stop_token&) {
                         if (!event.has_snapshot()) said.Swap(&event);
                         return cc::Answer();
                       }});
  if (const auto* local = std::get_if<Local>(&end)) return Explain(*local, settings_.clang);

  Result result;
  if (said.has_compile()) {
    result.request = std::move(*said.mutable_compile()->mutable_request());
    // The editor has remarks of its own choosing, and shows each function's figures.
    result.request.mutable_front_end()->Clear();
    result.request.mutable_front_end()->set_measures_functions(true);
    result.request.mutable_pipeline()->set_stock(!WantsTransforms());
    return result;
  }
  result.errors.assign(said.errors().errors().begin(), said.errors().errors().end());
  if (result.errors.empty()) result.errors.emplace_back().set_message("clang's front end failed");
  for (v1::Diagnostic& error : result.errors) {
    error.set_severity(v1::Diagnostic::ERROR);
    error.set_file(ToUtf8(path_));
  }
  return result;
}

}  // namespace kiln::lsp
