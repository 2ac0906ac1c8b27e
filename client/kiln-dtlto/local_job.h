// Runs ThinLTO back-end jobs in this process, through the same LLVM functions as LLD does.
#pragma once

#include <atomic>
#include <semaphore>

#include "client/kiln-dtlto/job_file.h"
#include "client/kiln-dtlto/link_settings.h"

namespace kiln::dtlto {

class LocalBackEnd {
 public:
  // Prints LLVM's messages for `link` from now on.
  explicit LocalBackEnd(LinkSettings& link);

  // Waits for a core first, since the service takes many more jobs at once. Thread-safe.
  absl::Status Run(const Job& job);

  // Whether a job has printed an error, which does not make Run fail.
  bool has_errors() const { return has_errors_; }

 private:
  void Print(const llvm::DiagnosticInfo& diagnostic);

  const LinkSettings& link_;
  std::counting_semaphore<> cores_;
  std::atomic<bool> has_errors_ = false;
};

}  // namespace kiln::dtlto
