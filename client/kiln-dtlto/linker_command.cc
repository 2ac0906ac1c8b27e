#include "client/kiln-dtlto/linker_command.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/support/ancestors.h"
#include "client/support/files.h"
#include "client/support/response_files.h"
#include "llvm-c/Core.h"
#include "proto/common/status.h"

namespace kiln::dtlto {
namespace {

namespace fs = std::filesystem;

absl::Status CheckVersion(const fs::path& program) {
  ASSIGN_OR_RETURN(const Finished said, RunCapturing({program, "-flavor", "gnu", "--version"}));
  if (absl::StrContains(said.output, "LLD " + LlvmVersion() + " ")) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the linker is '", absl::StripAsciiWhitespace(said.output), "', but Kiln has LLVM ",
      LlvmVersion(), "; use the LLD of that version, or link without a distributor"));
}

}  // namespace

std::string LlvmVersion() {
  unsigned major = 0, minor = 0, patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return absl::StrCat(major, ".", minor, ".", patch);
}

absl::StatusOr<Command> ReadLinkerArguments() {
  // A script may stand between.
  for (const fs::path& process : Ancestors()) {
    const Command words = absl::StrSplit(ReadFile(process / "cmdline").value_or(""), '\0');
    const bool is_windows = absl::StrContains(absl::StrJoin(words, "="), "-rsp-quoting=windows");
    ASSIGN_OR_RETURN(
        Command arguments,
        ExpandResponseFiles(words, {}, is_windows ? Quoting::kWindows : Quoting::kGnu));
    if (std::ranges::none_of(arguments, [](const std::string& word) {
          return word.starts_with("--thinlto-distributor");
        })) {
      continue;
    }
    RETURN_IF_ERROR(CheckVersion(process / "exe"));
    return arguments;
  }
  return absl::FailedPreconditionError(
      "cannot find the LLD whose jobs these are, and its command line has their settings; let LLD "
      "run kiln-dtlto, through --thinlto-distributor, where /proc shows it");
}

}  // namespace kiln::dtlto
