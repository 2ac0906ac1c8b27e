// What a search measures of an object, and when it counts one as better than another.
#pragma once

#include <optional>
#include <string>

#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Module.h"
#include "server/worker/search/tasks.pb.h"

namespace kiln {
class TargetInfo;
}

namespace kiln::search {

// Fills in that it compiles, its sizes and its undefined symbols.
Finding Examine(llvm::StringRef object, const TargetInfo& info, bool counts_unwind_tables);

// What a kernel has saved, if it has saved something and is in no way worse.
std::optional<v1::Search::Gain> KernelGain(const v1::FunctionStatistics& was,
                                           const v1::FunctionStatistics& now);

// What searched code may call though stock's does not, since any program that links has it.
llvm::StringSet<> SafeToCall(const llvm::Module& input);

// Why stock's module is to be kept in place of this one, or "".
std::string WhyNotSmaller(const Finding& stock, const Finding& searched, llvm::StringSet<> safe);
std::string WhyKernelsAreWorse(const Finding& stock, const v1::Statistics& searched);

// Makes the gains that trials have found add up to those that the module's kernels really have.
void Reconcile(const Finding& stock, const v1::Statistics& searched, v1::Search& search);

}  // namespace kiln::search
