// Kiln's IR transforms as the rest of the world sees them: a list to show to users, and a way to
// add them to a PassBuilder. Nothing here is global, so each request brings its own Options.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "llvm/IR/PassManager.h"

namespace llvm {
class PassBuilder;
}

namespace kiln::passes {

// A threshold, set in pipeline text as `pass<name=value;name=value>`.
struct Parameter {
  std::string_view name;
  unsigned default_value;
  std::string_view summary;
};

struct PassInfo {
  const char* name;  // Remarks keep this pointer.
  std::string_view summary;
  std::span<const Parameter> parameters;
  bool optimising = true;     // If not, correct code depends on the pass and it cannot be disabled.
  bool saves_memory = false;  // Its remarks say that a local has left memory.
};

// From "pass.Event" to how often it happened. An event is the name of a passed remark, or
// "Missed" for all missed remarks together.
using Counters = std::map<std::string, uint64_t>;

struct Options {
  bool stock = false;                 // Leaves out every optimising pass.
  std::vector<std::string> disabled;  // Leaves out these.
  Counters* counters = nullptr;       // If set, must outlive the pipeline.
  // Hears why pipeline text that names a Kiln pass was rejected. PassBuilder itself can only
  // call the pass unknown.
  std::function<void(const std::string& reason)> on_bad_pipeline;
  // If set, the default pipeline's passes for kernels change only the functions that it allows.
  std::function<bool(const llvm::Function&)> may_change = nullptr;
};

// In the order in which the default pipeline runs them.
std::vector<PassInfo> ListPasses();

// Makes the passes' names valid in pipeline text, and adds the passes to the default pipelines:
// the optimising ones from -O1 up, the others at every level.
void RegisterPasses(llvm::PassBuilder& builder, const Options& options);

// The default pipeline's passes for kernels that would change the function as it stands.
std::vector<const PassInfo*> FindChanges(llvm::Function& function,
                                         llvm::FunctionAnalysisManager& analyses,
                                         const Options& options);

// Appends the passes that correct code depends on, for a pipeline that was given as text.
void AddRequiredPasses(llvm::ModulePassManager& manager, const Options& options);

}  // namespace kiln::passes
