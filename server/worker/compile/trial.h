// Compiles an excerpt, only to measure it. Nothing that LLVM says of it reaches the user.
#pragma once

#include <memory>

#include "llvm/Support/SaveAndRestore.h"
#include "server/worker/compile/pass_setup.h"
#include "server/worker/compile/reporter.h"

namespace kiln {

// What trials share, since it takes longer to make than a small function takes to compile.
class TrialBench {
 public:
  // It has a machine of its own, so that a trial leaves no mark on the job's.
  TrialBench(const v1::Pipeline& pipeline, const llvm::TargetMachine& like);

  PassSetup& setup() { return setup_; }
  llvm::TargetMachine& machine() { return *machine_; }

 private:
  friend class Trial;

  std::unique_ptr<llvm::TargetMachine> machine_;
  PassSetup setup_;
  llvm::ModulePassManager late_passes_;
};

class Trial {
 public:
  Trial(TrialBench& bench, llvm::StringRef excerpt);

  llvm::Module& module() { return *module_; }
  // The excerpt's first function.
  llvm::Function& subject() { return *module_->begin(); }

  // Runs all of the default pipeline that follows inlining.
  void Optimize();
  // False after an error.
  bool GenerateCode();

  llvm::StringRef object() const { return object_; }
  // Only a target with kernels has any. Null for a function that the object lacks.
  const v1::FunctionStatistics* FiguresOf(llvm::StringRef function) const;

 private:
  TrialBench& bench_;
  // Its time is that of the pass which holds it.
  llvm::SaveAndRestore<bool> untimed_{llvm::TimePassesIsEnabled, false};
  // The back end leaves each function's floating-point options in the machine.
  llvm::SaveAndRestore<llvm::TargetOptions> options_;
  v1::CompileResponse report_;
  OutputBudget budget_{UINT64_MAX, nullptr};
  llvm::LLVMContext context_;
  Reporter reporter_{report_, budget_, context_};
  std::unique_ptr<llvm::Module> module_;
  llvm::SmallString<0> object_;
  llvm::StringMap<const v1::FunctionStatistics*> figures_;
};

}  // namespace kiln
