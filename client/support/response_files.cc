#include "client/support/response_files.h"

#include "client/support/files.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/StringSaver.h"
#include "proto/common/status.h"

namespace kiln {

absl::StatusOr<Command> ExpandResponseFiles(Command words, const std::filesystem::path& folder,
                                            Quoting quoting) {
  // The bound also stops a response file that names itself.
  constexpr int kMaxFiles = 256;
  int files = 0;
  for (size_t i = 0; i < words.size();) {
    std::error_code error;
    const auto file = words[i].starts_with('@') ? folder / words[i].substr(1) : "";
    if (!file.empty() && is_other(file, error)) {
      return absl::FailedPreconditionError("the response file " + words[i] +
                                           " cannot be read twice; make it an ordinary file");
    }
    if (file.empty() || !is_regular_file(file, error)) {
      ++i;
      continue;
    }
    if (++files > kMaxFiles) return absl::OutOfRangeError("too many response files");
    ASSIGN_OR_RETURN(const std::string text, ReadText(absolute(file, error)));
    llvm::BumpPtrAllocator allocator;
    llvm::StringSaver saver(allocator);
    llvm::SmallVector<const char*> tokens;
    (quoting == Quoting::kGnu ? llvm::cl::TokenizeGNUCommandLine
                              : llvm::cl::TokenizeWindowsCommandLine)(text, saver, tokens, false);
    words.insert(words.erase(words.begin() + i), tokens.begin(), tokens.end());
  }
  return words;
}

}  // namespace kiln
