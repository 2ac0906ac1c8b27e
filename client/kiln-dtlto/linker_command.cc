#include "client/kiln-dtlto/linker_command.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/support/ancestors.h"
#include "client/support/files.h"
#include "llvm-c/Core.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"
#include "proto/common/status.h"

namespace kiln::dtlto {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<Command> ExpandResponseFiles(const Command& words) {
  llvm::SmallVector<const char*> expanded;
  for (const std::string& word : words) {
    if (std::error_code error; word.starts_with('@') && fs::is_other(word.substr(1), error)) {
      return absl::InvalidArgumentError("the linker's response file " + word +
                                        " cannot be read twice; make it an ordinary file");
    }
    expanded.push_back(word.c_str());
  }
  const bool quotes_as_windows =
      absl::StrContains(absl::StrJoin(words, "="), "-rsp-quoting=windows");
  llvm::BumpPtrAllocator storage;
  llvm::cl::ExpansionContext expansion(storage, quotes_as_windows
                                                    ? llvm::cl::TokenizeWindowsCommandLine
                                                    : llvm::cl::TokenizeGNUCommandLine);
  if (llvm::Error error = expansion.expandResponseFiles(expanded))
    return absl::InvalidArgumentError(llvm::toString(std::move(error)));
  return Command(expanded.begin(), expanded.end());
}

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
    ASSIGN_OR_RETURN(Command arguments, ExpandResponseFiles({words.begin() + 1, words.end()}));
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
