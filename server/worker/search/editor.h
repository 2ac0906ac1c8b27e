// Changes a function as a search has decided. A trial and the real compile both do it through this,
// so that the one foretells the other.
#pragma once

#include <map>
#include <optional>

#include "server/worker/compile/pass_setup.h"
#include "server/worker/search/switchboard.h"

namespace kiln::search {

// The pipeline in which a search compiles.
v1::Pipeline PipelineFor(const SearchSpace& space, v1::Pipeline requested);

class Editor {
 public:
  Editor(const v1::CompileRequest& job, llvm::TargetMachine& machine, Switchboard& switchboard);

  // Whether it may have to run while other code cannot be reached, as from RAM.
  bool StandsAlone(const llvm::Function& function) const;
  bool Suits(const SearchSetting& setting, const llvm::Function& function);
  // Gives the function these settings, both now and in the passes to come. False if the last of
  // them does nothing to this function.
  bool Apply(llvm::Function& function, const Settings& settings);

  // The function that this call could be replaced with, or null.
  llvm::Function* InlinableCallee(llvm::Instruction& instruction);
  // Inlines the calls that the function has now to these, and simplifies it.
  void Inline(llvm::Function& caller, llvm::ArrayRef<const llvm::Function*> callees);

  // Call it before a function that InlinableCallee has seen changes or goes.
  void Forget();

  // What Kiln's transforms have done.
  const passes::Counters& counters() const { return setup_.counters; }

 private:
  // Null if the request has disabled one of them.
  llvm::FunctionPassManager* PassesOf(const SearchSetting& setting);
  // These three say whether they have changed the function.
  bool InlineEverything(llvm::Function& caller);
  bool InlineCalls(llvm::Function& caller,
                   llvm::function_ref<bool(const llvm::Function&)> is_chosen);
  bool Run(llvm::FunctionPassManager& passes, llvm::Function& function);
  bool CanBeCopied(llvm::Function& callee);

  Switchboard& switchboard_;
  const Settings opening_;
  const llvm::StringRef machine_features_;
  const bool may_outline_;
  PassSetup setup_;
  llvm::FunctionPassManager simplification_;
  std::map<const SearchSetting*, std::optional<llvm::FunctionPassManager>> passes_;
  llvm::DenseMap<const llvm::Function*, bool> can_be_copied_;
};

}  // namespace kiln::search
