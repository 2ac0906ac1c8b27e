#include "client/support/response_files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/VirtualFileSystem.h"

namespace kiln {
namespace {

// Keeps LLVM from reading a pipe, or from expanding a few small files into billions of words.
struct GuardedFiles : llvm::vfs::ProxyFileSystem {
  using ProxyFileSystem::ProxyFileSystem;

  llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& path) override {
    auto found = ProxyFileSystem::status(path);
    if (found && found->isOther()) {
      refusal = absl::FailedPreconditionError(
          "the response file " + path.str() +
          " is not an ordinary file, and cannot be read twice; make it one");
    }
    if (++look_ups > 100'000) refusal = absl::OutOfRangeError("too many response files");
    return refusal.ok() ? found : std::make_error_code(std::errc::not_supported);
  }

  absl::Status refusal;
  int look_ups = 0;
};

}  // namespace

absl::StatusOr<Command> ExpandResponseFiles(const Command& words,
                                            const std::filesystem::path& folder) {
  llvm::SmallVector<const char*> expanded;
  for (const std::string& word : words) expanded.push_back(word.c_str());
  const auto tokenize = llvm::StringRef(llvm::join(words, "=")).contains("-rsp-quoting=windows")
                            ? llvm::cl::TokenizeWindowsCommandLine
                            : llvm::cl::TokenizeGNUCommandLine;
  llvm::BumpPtrAllocator storage;
  GuardedFiles files(llvm::vfs::getRealFileSystem());
  if (llvm::Error error = llvm::cl::ExpansionContext(storage, tokenize, &files)
                              .setCurrentDir(folder.native())
                              .expandResponseFiles(expanded)) {
    files.refusal.Update(absl::InvalidArgumentError(llvm::toString(std::move(error))));
    return files.refusal;
  }
  return Command(expanded.begin(), expanded.end());
}

}  // namespace kiln
