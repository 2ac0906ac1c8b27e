// What a transform is written against. A Transform is a description and a function; the registry
// wraps it as a pass of LLVM's new pass manager, and deals with its name, parameters and `optnone`.
#pragma once

#include <map>
#include <string_view>

#include "llvm/ADT/Twine.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/PassManager.h"
#include "llvm/TargetParser/Triple.h"
#include "server/passes/registry.h"

namespace kiln::passes {

// The parameters that pipeline text has set, by name.
using Settings = std::map<std::string_view, unsigned>;

enum class Mode : uint8_t {
  kChange,
  // It says what it has missed, and stops before its first change.
  kExplain,
  // The same, in silence.
  kProbe,
};

// One run of one transform on one function.
class Context {
 public:
  Context(const PassInfo& pass, const Settings& settings, Counters* counters, Mode mode,
          llvm::Function& function, llvm::FunctionAnalysisManager& analyses)
      : pass_(pass),
        settings_(settings),
        counters_(counters),
        mode_(mode),
        function_(function),
        analyses_(analyses) {}

  llvm::Function& function() const { return function_; }
  // If not, a transform for kernels returns true where it would first have changed something.
  bool may_change() const { return mode_ == Mode::kChange; }
  unsigned Setting(const Parameter& parameter) const;

  template <typename Analysis>
  Analysis::Result& Get() const {
    return analyses_.getResult<Analysis>(function_);
  }

  // Each emits a remark and counts it.
  void Passed(llvm::StringRef event, const llvm::Instruction& at, const llvm::Twine& message) const;
  void Missed(llvm::StringRef event, const llvm::Instruction& at, const llvm::Twine& message) const;

  // For a transform that asks for an analysis again after changing the function.
  void ForgetAnalyses() const;

  // Deletes dead code, then runs SROA. Every analysis fetched before is invalid afterwards.
  void PromoteAllocas() const;

 private:
  void Count(llvm::StringRef event) const;

  const PassInfo& pass_;
  const Settings& settings_;
  Counters* counters_;
  Mode mode_;
  llvm::Function& function_;
  llvm::FunctionAnalysisManager& analyses_;
};

struct Transform {
  PassInfo info;
  // The targets whose default pipelines run it. Named in pipeline text, it runs on any.
  bool (llvm::Triple::*is_default_for)() const;
  // Returns whether it changed the function.
  bool (*run)(const Context&);
};

}  // namespace kiln::passes
