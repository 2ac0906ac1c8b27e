#include "server/worker/targets/riscv/search_settings.h"

#include "llvm/Analysis/CFG.h"
#include "llvm/IR/Function.h"
#include "server/worker/targets/riscv/save_restore.h"

namespace kiln::riscv {
namespace {

// Of a function's code. Trying every setting on every function would save another 0.3%.
constexpr uint64_t kSmall = 32, kMedium = 72, kLarge = 144;

bool HasBranch(const llvm::Function& function) { return function.size() > 1; }

bool HasLoop(const llvm::Function& function) {
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> edges;
  llvm::FindFunctionBackedges(function, edges);
  return !edges.empty();
}

}  // namespace

// GVN's hoisting and sinking would save another 0.4%, but have a history of wrong code.
SearchSpace SmallestCode() {
  const SearchSetting opening = {
      // A call is one instruction once it is linked, and LLVM counts it as six.
      .llvm_options = {"inline-call-penalty=0", "enable-pre=false", "enable-load-pre=false"},
      .skipped_passes = {"LICMPass", "IndVarSimplifyPass"}};
  std::vector<SearchSetting> settings = {
      {.name = "inline",
       .summary = "Inlines the function where that is smaller",
       .inlining = SearchSetting::kMeasured},
      {.name = "save-restore",
       .summary = "Saves and restores registers through routines that the object holds",
       .feature = "save-restore",
       .shares_code = true,
       .is_usual = true,
       .suits = MayCallToSave},
      {.name = "no-machine-licm",
       .summary = "Leaves the back end's invariant instructions in their loops",
       .skipped_passes = {"early-machinelicm", "machinelicm"},
       .is_usual = true,
       .fewest_bytes = kSmall,
       .suits = HasLoop},
      {.name = "no-licm",
       .summary = "Leaves invariant IR in its loops",
       .skipped_passes = {"LICMPass"},
       .is_usual = true,
       .fewest_bytes = kSmall,
       .suits = HasLoop},
      {.name = "no-block-placement",
       .summary = "Keeps blocks in the order of the IR",
       .skipped_passes = {"block-placement"},
       .fewest_bytes = kSmall,
       .suits = HasBranch},
      {.name = "no-lsr",
       .summary = "Leaves loops without strength reduction",
       .skipped_passes = {"Loop Strength Reduction"},
       .fewest_bytes = kMedium,
       .suits = HasLoop},
      {.name = "indvars",
       .summary = "Simplifies the counters of loops, without widening them",
       .llvm_options = {"indvars-widen-indvars=false"},
       .passes = "loop(indvars),instcombine<no-verify-fixpoint>",
       .fewest_bytes = kLarge,
       .suits = HasLoop},
      {.name = "pre",
       .summary = "Removes partial redundancies",
       .passes = "gvn<pre;load-pre>",
       .fewest_bytes = kLarge,
       .suits = HasBranch},
      {.name = "no-codegen-prepare",
       .summary = "Copies no address or comparison to the blocks that use it",
       .skipped_passes = {"codegenprepare"},
       .fewest_bytes = kSmall,
       .suits = HasBranch},
      {.name = "no-constant-hoisting",
       .summary = "Builds each large constant where it is used",
       .skipped_passes = {"consthoist"},
       .fewest_bytes = kLarge,
       .suits = HasBranch},
      {.name = "any-register",
       .summary = "Allocates registers with no extra cost for those that cannot be compressed",
       .llvm_options = {"riscv-disable-cost-per-use=true"},
       .fewest_bytes = kMedium},
      {.name = "no-scheduler",
       .summary = "Keeps instructions in the order of their selection",
       .skipped_passes = {"machine-scheduler"},
       .fewest_bytes = kMedium},
      {.name = "list-burr",
       .summary = "Selects instructions in the order that needs the fewest registers",
       .llvm_options = {"pre-RA-sched=list-burr"},
       .fewest_bytes = kLarge},
      {.name = "no-machine-sink",
       .summary = "Moves no instruction into the branch that uses it",
       .skipped_passes = {"machine-sink"},
       .fewest_bytes = kMedium,
       .suits = HasBranch},
      {.name = "no-machine-cse",
       .summary = "Computes a value again, in place of keeping it",
       .skipped_passes = {"machine-cse"},
       .fewest_bytes = kLarge,
       .suits = HasBranch},
      {.name = "dear-saved-registers",
       .summary = "Splits or spills a value before it uses another saved register",
       .llvm_options = {"regalloc-csr-first-time-cost=20000"},
       .fewest_bytes = kMedium,
       .suits = HasBranch},
      {.name = "reverse-allocation",
       .summary = "Allocates a block's registers from its end",
       .llvm_options = {"greedy-reverse-local-assignment=true"},
       .fewest_bytes = kLarge},
      {.name = "fewest-jumps",
       .summary = "Orders blocks for the fewest jumps",
       .llvm_options = {"apply-ext-tsp-for-size=true"},
       .fewest_bytes = kLarge,
       .suits = HasBranch}};
  return {SearchSpace::kSmallestCode, opening, std::move(settings)};
}

}  // namespace kiln::riscv
