// One compile: a job in, a reply out.
//
// The reply depends on the job alone, provided that the process has run no other user's job. LLVM
// keeps state in contexts, in target machines and in statics, and a request can set its global
// options, so a worker forks for each job. LLVM may also end the process instead of returning.
#pragma once

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "kiln/v1/response.pb.h"
#include "llvm/Support/raw_ostream.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace kiln {

class Reporter;
class Steering;
struct Target;

// A job's module once it is known to fit its target, and where its results go.
struct LoadedModule {
  llvm::Module& module;
  // Or it comes from a front end. If not, the ObjectMaker must see that it is valid IR.
  bool is_verified;
  const Target& target;
  llvm::TargetMachine& machine;
  Reporter& reporter;
  v1::Statistics& statistics;
  llvm::raw_ostream& object;
  std::function<void(v1::Phase)> start_phase;
};

// Takes the place of the optimiser and the back end.
using ObjectMaker = std::function<absl::Status(const LoadedModule&)>;

// Registers the targets. Call it once, before anything else here.
void InitializeCompiler();

class Compilation {
 public:
  struct Hooks {
    std::function<void(v1::Phase)> on_phase;
    // The outputs have passed the limit. Must not return.
    std::function<void()> on_output_limit;
  };

  // Does all that needs no job, so a spare worker can do it while it waits.
  Compilation(uint64_t max_output_bytes, Hooks hooks);
  // Takes long for a large module. A process that is about to exit should skip it.
  ~Compilation();

  // Runs a job in normal form, once. An error is INVALID_ARGUMENT if the request is wrong, or an
  // UNIMPLEMENTED from `make_object` or `steering`.
  absl::Status Run(const v1::CompileRequest& job, const ObjectMaker& make_object = nullptr,
                   Steering* steering = nullptr);

  // The reply so far, which a crash handler can still send.
  v1::CompileResponse& response();
  // Whether the reply would be the same under any names for the inputs.
  bool IsIndependentOfNames() const;

 private:
  class Stages;
  std::unique_ptr<Stages> stages_;
};

}  // namespace kiln
