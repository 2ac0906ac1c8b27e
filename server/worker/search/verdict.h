// What a search measures of an object, and when it counts one as better than another.
#pragma once

#include <optional>
#include <string>

#include "llvm/ADT/StringRef.h"
#include "server/worker/search/tasks.pb.h"

namespace kiln {
class TargetInfo;
}

namespace kiln::search {

// Fills in that it compiles, its sizes and its undefined symbols.
Finding Examine(llvm::StringRef object, const TargetInfo& info, bool counts_unwind_tables);

uint32_t CountWarnings(const v1::CompileResponse& response);

bool HasScratch(const v1::FunctionStatistics& kernel);

// The first symbol that only the second needs, or null.
const std::string* NewSymbol(const Finding& was, const Finding& now, bool has_library);

// What a kernel has saved, if it has saved something and is in no way worse.
std::optional<v1::Search::Gain> KernelGain(const v1::FunctionStatistics& was,
                                           const v1::FunctionStatistics& now);

// Why stock's module is to be kept in place of this one, or "".
std::string WhyNotSmaller(const Finding& stock, const Finding& searched, bool has_library);
std::string WhyKernelsAreWorse(const Finding& stock, const v1::Statistics& searched);

// Makes the gains that trials have found add up to those that the module's kernels really have.
void Reconcile(const Finding& stock, const v1::Statistics& searched, v1::Search& search);

}  // namespace kiln::search
