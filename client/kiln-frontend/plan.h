// Runs clang's driver, as the program `clang` does, up to the point where it has its jobs.
#pragma once

#include <memory>
#include <vector>

#include "clang/Basic/TargetOptions.h"
#include "clang/Driver/Compilation.h"
#include "clang/Driver/Driver.h"
#include "clang/Frontend/CompilerInvocation.h"
#include "clang/Frontend/TextDiagnosticBuffer.h"
#include "clang/Lex/HeaderSearchOptions.h"
#include "llvm/Support/Allocator.h"
#include "llvm/Support/VirtualFileSystem.h"

namespace kiln::frontend {

// A -cc1 job of the driver's. Its other jobs are other programs' work.
struct Job {
  // Whether it runs the back end, for one of Kiln's targets.
  bool IsOurs() const;
  bool RunsBackEnd() const;

  clang::driver::Command* command = nullptr;
  std::shared_ptr<clang::CompilerInvocation> invocation;
  // What clang said of the job's flags, which it prints when the job starts.
  std::unique_ptr<clang::TextDiagnosticBuffer> said;
};

// The files that a job is known to write, apart from side files.
std::vector<std::string> OutputsOf(const clang::driver::Command& command);

// The words of the command, with its response files expanded.
using Words = llvm::ArrayRef<const char*>;

class Plan {
 public:
  // `compiler` is the file of the command's program. The driver's messages go to `consumer`, or if
  // that is null, to standard error. Steps aside for a command that is not for the front end.
  Plan(Words words, const std::string& compiler, clang::DiagnosticConsumer* consumer);

  // If so, there are no jobs.
  bool has_failed() const { return has_failed_; }
  // Parses each -cc1 job. Steps aside if one fails.
  std::vector<Job> ParseJobs();

  Words words() const { return words_; }
  clang::driver::Driver& driver() { return *driver_; }
  clang::driver::Compilation& compilation() { return *compilation_; }
  bool IsTemporary(llvm::StringRef path) const;
  // Removes the temporary files, and ends the driver's own file of messages.
  void CleanUp();

 private:
  void SetUpMessages(clang::DiagnosticConsumer* consumer);

  llvm::BumpPtrAllocator storage_;
  llvm::SmallVector<const char*> words_;
  clang::driver::ParsedClangName name_;
  std::unique_ptr<clang::DiagnosticOptions> message_options_;
  std::unique_ptr<clang::DiagnosticsEngine> messages_;
  std::unique_ptr<clang::driver::Driver> driver_;
  std::unique_ptr<clang::driver::Compilation> compilation_;
  bool has_failed_ = false;
};

}  // namespace kiln::frontend
