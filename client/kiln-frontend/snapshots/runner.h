// The process that runs clang for a supervisor. It leaves snapshots of itself as it goes, and each
// fork of a snapshot goes on as the runner of another job.
#pragma once

#include <functional>
#include <memory>

#include "client/kiln-frontend/snapshots/points.h"
#include "client/kiln-frontend/snapshots/runner.pb.h"
#include "proto/common/unique_fd.h"

namespace kiln::frontend {

class Runner {
 public:
  // In a new fork of the supervisor. `job` calls RunCc1 with the runner, and returns its result.
  [[noreturn]] static void Run(UniqueFd supervisor, const std::function<bool(Runner&)>& job);

  // Returns once the job may write files.
  void AwaitTurn();

  // RunCc1 calls these, in this order.
  void BeforeAction(clang::CompilerInstance& clang, bool has_output);
  void BeforeParsing();
  void BeforeBackEnd(llvm::Module& module);
  // A snapshot can hold no open output, so that is made only now.
  std::unique_ptr<llvm::raw_pwrite_stream> OpenOutput();
  void BeforeOutputs();

 private:
  explicit Runner(UniqueFd supervisor);

  void TakeAssignment();
  void StartStreams(const std::string& messages, const std::string& output);
  void Pause(size_t prefix);
  void Resume(size_t prefix);
  void Conclude(const llvm::Module* module);
  void Send(const Report& report) const;
  Place Ask(const Report& report) const;
  [[noreturn]] void GiveUp() const;

  UniqueFd supervisor_;
  Assignment assignment_;
  // All but those that clang has opened.
  std::vector<int> descriptors_;
  bool is_resumed_ = false;
  bool lacks_output_ = false;
  clang::CompilerInstance* clang_ = nullptr;
  std::unique_ptr<MainFile> file_;
  // The preprocessor owns it.
  Points* points_ = nullptr;
};

}  // namespace kiln::frontend
