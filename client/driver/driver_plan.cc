#include "client/driver/driver_plan.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_replace.h"
#include "client/driver/scratch_folder.h"
#include "proto/common/environment.h"
#include "proto/common/status.h"

namespace kiln::cc {
namespace {

// A job is ` "word" "word"` to the end of a line. Within quotes a backslash escapes, and a newline
// is part of the word.
absl::StatusOr<Plan::Job> TakeJob(std::string_view& text) {
  Plan::Job job;
  while (text.starts_with(" \"")) {
    std::string& word = *job.add_words();
    size_t next = 2;
    for (; next < text.size() && text[next] != '"'; ++next) {
      if (text[next] == '\\' && next + 1 < text.size()) ++next;
      word += text[next];
    }
    text.remove_prefix(std::min(next + 1, text.size()));
  }
  if (!text.starts_with('\n')) return absl::InvalidArgumentError("a job's line is malformed");
  text.remove_prefix(1);
  return job;
}

void ReadOtherLine(std::string_view line, Plan& plan) {
  constexpr std::string_view kVersion = "clang version ";
  constexpr std::string_view kBanner[] = {
      "Target: ", "Thread model: ", "InstalledDir: ", "Build config: ", " (in-process)"};
  if (const size_t at = line.find(kVersion);
      at != std::string_view::npos && plan.clang_version().empty()) {
    line.remove_prefix(at + kVersion.size());
    plan.set_clang_version(std::string(line.substr(0, line.find_first_of(" \n"))));
  } else if (line.starts_with("Configuration file: ")) {
    plan.set_uses_configuration_file(true);
  } else if (std::ranges::none_of(
                 kBanner, [&](std::string_view start) { return line.starts_with(start); })) {
    plan.mutable_messages()->append(line);
  }
}

void ReplaceInWords(Plan::Job& job, const std::string& from, const std::string& to) {
  for (std::string& word : *job.mutable_words()) absl::StrReplaceAll({{from, to}}, &word);
}

// HIP's id for a source is a hash of the driver's arguments, so -### changes it, and it ends up in
// the object. The real command is started, and stopped once it has logged its first job.
absl::Status RestoreHipId(const Command& command, Plan& plan) {
  constexpr std::string_view kFlag = "-cuid=";
  std::set<std::string> ids;
  for (const Plan::Job& job : plan.jobs()) {
    std::ranges::copy_if(job.words(), std::inserter(ids, ids.end()),
                         [&](const std::string& word) { return word.starts_with(kFlag); });
  }
  if (ids.empty()) return absl::OkStatus();
  if (ids.size() > 1) return absl::UnimplementedError("several HIP sources");
  const ScratchFolder temporary;
  if (temporary.path().empty()) return absl::UnavailableError("no temporary folder");
  const RunOptions options = {.variables = {"TMPDIR=" + temporary.path(), "CC_PRINT_OPTIONS=1"}};
  ASSIGN_OR_RETURN(const std::string line, RunUntilItPrints(command, options, kFlag));
  const size_t start = line.find(kFlag);
  if (start == std::string::npos) return absl::UnimplementedError("no HIP id");
  for (Plan::Job& job : *plan.mutable_jobs())
    ReplaceInWords(job, *ids.begin(), line.substr(start, line.find('"', start) - start));
  return absl::OkStatus();
}

}  // namespace

bool HasColourTerminal() {
  const std::string terminal = Environment("TERM");
  return isatty(STDERR_FILENO) && !terminal.empty() && terminal != "dumb" &&
         Environment("NO_COLOR").empty();
}

absl::StatusOr<Plan> AskDriver(const Command& command, RunOptions options) {
  // The driver names temporary files in $TMPDIR, which is how they can be told from the user's.
  const ScratchFolder temporary;
  if (temporary.path().empty()) return absl::UnavailableError("no temporary folder");
  Command question = command;
  question.insert(question.begin() + 1, "-###");
  // The driver sees no terminal now. A flag of the user's comes later, and so still wins.
  if (HasColourTerminal()) question.insert(question.begin() + 1, "-fcolor-diagnostics");
  options.variables.push_back("TMPDIR=" + temporary.path());
  ASSIGN_OR_RETURN(const Finished driver, RunCapturing(question, options));
  if (driver.exit_status != 0 || !driver.output.empty())
    return absl::InvalidArgumentError(driver.errors);
  return ParsePlan(driver.errors, temporary.path());
}

absl::StatusOr<Plan> ExactPlan(const Command& command) {
  ASSIGN_OR_RETURN(Plan plan, AskDriver(command));
  RETURN_IF_ERROR(RestoreHipId(command, plan));
  return plan;
}

absl::StatusOr<Plan> ParsePlan(std::string_view printed, const std::string& temporary_folder) {
  Plan plan;
  while (!printed.empty()) {
    if (printed.starts_with(" \"")) {
      ASSIGN_OR_RETURN(Plan::Job job, TakeJob(printed));
      ReplaceInWords(job, temporary_folder, std::string(kTemporaryFolder));
      *plan.add_jobs() = std::move(job);
    } else {
      const size_t length = std::min(printed.find('\n'), printed.size() - 1) + 1;
      ReadOtherLine(printed.substr(0, length), plan);
      printed.remove_prefix(length);
    }
  }
  return plan;
}

bool UsesTemporaryFiles(const Plan& plan) {
  return std::ranges::any_of(plan.jobs(), [](const Plan::Job& job) {
    return std::ranges::any_of(job.words(), [](const std::string& word) {
      return word.find(kTemporaryFolder) != std::string::npos;
    });
  });
}

Command CommandOf(const Plan::Job& job, const std::string& folder) {
  Plan::Job placed = job;
  ReplaceInWords(placed, std::string(kTemporaryFolder), folder);
  return {placed.words().begin(), placed.words().end()};
}

}  // namespace kiln::cc
