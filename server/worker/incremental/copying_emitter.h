// CutStrategy::kCopyCallees: a unit compiles a kernel or an exported function with its own copies
// of all that it calls.
#pragma once

#include "server/worker/incremental/emitter.h"

namespace kiln::incremental {

class CopyingEmitter final : public Emitter {
 public:
  using Emitter::Emitter;

  absl::StatusOr<std::vector<UnitResult*>> Run() override;

 private:
  absl::Status SubmitCode(const Group& group) override;
};

}  // namespace kiln::incremental
