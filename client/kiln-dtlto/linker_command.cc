#include "client/kiln-dtlto/linker_command.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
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

fs::file_time_type StartOf(const fs::path& process) {
  // In clock ticks since boot.
  constexpr int kStartField = 22;
  const auto ticks = static_cast<double>(StatField(process, kStartField));
  double uptime = 0;
  std::ifstream("/proc/uptime") >> uptime;
  // Both figures are rounded down to a tick.
  const std::chrono::duration<double> age(uptime -
                                          (ticks - 2) / static_cast<double>(sysconf(_SC_CLK_TCK)));
  return fs::file_time_type::clock::now() - duration_cast<fs::file_time_type::duration>(age);
}

}  // namespace

std::string LlvmVersion() {
  unsigned major = 0, minor = 0, patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return absl::StrCat(major, ".", minor, ".", patch);
}

absl::StatusOr<Linker> FindLinker() {
  // A script may stand between.
  for (const fs::path& process : Ancestors()) {
    const Command words = absl::StrSplit(ReadFile(process / "cmdline").value_or(""), '\0');
    ASSIGN_OR_RETURN(Command arguments, ExpandResponseFiles(words));
    if (std::ranges::none_of(arguments, [](const std::string& word) {
          return word.starts_with("--thinlto-distributor");
        })) {
      continue;
    }
    RETURN_IF_ERROR(CheckVersion(process / "exe"));
    return Linker{std::move(arguments), StartOf(process)};
  }
  return absl::FailedPreconditionError(
      "cannot find the LLD whose jobs these are, and its command line has their settings; let LLD "
      "run kiln-dtlto, through --thinlto-distributor, where /proc shows it");
}

}  // namespace kiln::dtlto
