// LLVM's pass builder and analyses, set up as clang does for a request's options, with Kiln's
// transforms. PassBuilder.h is slow to compile, so keep this out of other headers.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "kiln/v1/response.pb.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "server/passes/registry.h"

namespace kiln {

// Fails if a name is not that of a transform that can be left out.
absl::Status CheckDisabledPasses(const v1::Pipeline& pipeline);

// Null for a module or a cycle of the call graph.
const llvm::Function* FunctionOf(const llvm::Any& ir);

struct PassSetup {
  PassSetup(const v1::Pipeline& pipeline, llvm::TargetMachine& machine);

  // Has the default pipelines call `step` once inlining is over, and before the late passes. It
  // says whether it changed the module.
  void BeforeLatePasses(std::function<bool(llvm::Module&)> step);

  // Moves the counters of Kiln's transforms to `statistics`, and forgets every analysis: the back
  // end changes the IR under them, and can use their memory.
  void Finish(v1::Statistics& statistics);

  const llvm::OptimizationLevel level;
  const llvm::TargetLibraryInfoImpl library_info;
  llvm::LoopAnalysisManager loop_analyses;
  llvm::FunctionAnalysisManager function_analyses;
  llvm::CGSCCAnalysisManager cgscc_analyses;
  llvm::ModuleAnalysisManager module_analyses;
  llvm::PassInstrumentationCallbacks callbacks;
  llvm::PassBuilder builder;
  passes::Counters counters;
  std::string objection;  // Why one of Kiln's passes rejected a pipeline's text.
  std::function<bool(const llvm::Function&)> may_change;  // See passes::Options.
  const passes::Options options;
};

}  // namespace kiln
