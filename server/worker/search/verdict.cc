#include "server/worker/search/verdict.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Object/ELFObjectFile.h"
#include "proto/common/kernel_rules.h"
#include "server/worker/targets/target_info.h"

namespace kiln::search {
namespace {

using Figures = google::protobuf::RepeatedPtrField<v1::FunctionStatistics>;

llvm::StringMap<const v1::FunctionStatistics*> KernelsByName(const Figures& functions) {
  llvm::StringMap<const v1::FunctionStatistics*> kernels;
  for (const v1::FunctionStatistics& function : functions) {
    if (function.kernel()) kernels[function.name()] = &function;
  }
  return kernels;
}

}  // namespace

Finding Examine(llvm::StringRef object, const TargetInfo& info, bool counts_unwind_tables) {
  const auto file = llvm::cantFail(llvm::object::ObjectFile::createELFObjectFile({object, ""}));
  const LinkedSize size = info.SizeWhenLinked(llvm::cast<llvm::object::ELFObjectFileBase>(*file));
  Finding finding;
  finding.set_compiles(true);
  finding.set_code_bytes(size.code);
  finding.set_other_bytes(size.constants + (counts_unwind_tables ? size.unwind_tables : 0));
  for (const llvm::object::SymbolRef& symbol : file->symbols()) {
    if ((llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0)
      finding.add_undefined_symbols(llvm::cantFail(symbol.getName()).str());
  }
  return finding;
}

std::optional<v1::Search::Gain> KernelGain(const v1::FunctionStatistics& was,
                                           const v1::FunctionStatistics& now) {
  v1::Search::Gain gain;
  gain.set_scratch_bytes(static_cast<int32_t>(was.scratch_bytes() - now.scratch_bytes()));
  gain.set_spills(static_cast<int32_t>(Spills(was) - Spills(now)));
  if (!Regressions(was, now).empty() || (gain.scratch_bytes() == 0 && gain.spills() == 0))
    return std::nullopt;
  return gain;
}

llvm::StringSet<> SafeToCall(const llvm::Module& input) {
  // LLVM may call these from any code.
  llvm::StringSet<> safe = {"memcpy", "memmove", "memset"};
  // C++ promises a definition for an `extern template`. C promises none for an inline function.
  for (const llvm::Function& function : input) {
    if (!function.hasAvailableExternallyLinkage()) continue;
    const std::string name = llvm::demangle(function.getName());
    const llvm::StringRef scope = llvm::StringRef(name).split('(').first;
    if (scope.contains(">::") || scope.starts_with("std::")) safe.insert(function.getName());
  }
  return safe;
}

std::string WhyNotSmaller(const Finding& stock, const Finding& searched, llvm::StringSet<> safe) {
  // A program may count on the optimiser to delete a call to a function that is defined nowhere.
  safe.insert_range(stock.undefined_symbols());
  for (const std::string& symbol : searched.undefined_symbols()) {
    if (!safe.contains(symbol)) return "its code needs a symbol that stock's does not: " + symbol;
  }
  const bool is_smaller =
      searched.code_bytes() < stock.code_bytes() &&
      searched.code_bytes() + searched.other_bytes() <= stock.code_bytes() + stock.other_bytes();
  return is_smaller ? "" : "stock's code is as small";
}

std::string WhyKernelsAreWorse(const Finding& stock, const v1::Statistics& searched) {
  const auto kernels = KernelsByName(searched.functions());
  for (const v1::FunctionStatistics& was : stock.kernels()) {
    const v1::FunctionStatistics* now = kernels.lookup(was.name());
    if (now == nullptr) continue;
    if (const std::vector<Regression> worse = Regressions(was, *now); !worse.empty())
      return "a kernel would be worse than stock's: " + was.name() + " " + worse.front().text;
  }
  return "";
}

void Reconcile(const Finding& stock, const v1::Statistics& searched, v1::Search& search) {
  const auto before = KernelsByName(stock.kernels());
  const auto after = KernelsByName(searched.functions());
  for (v1::Search::Function& winner : std::exchange(*search.mutable_functions(), {})) {
    const v1::FunctionStatistics* was = before.lookup(winner.name());
    const v1::FunctionStatistics* now = after.lookup(winner.name());
    std::optional<v1::Search::Gain> rest = was && now ? KernelGain(*was, *now) : std::nullopt;
    if (!rest) continue;
    for (const v1::Search::Gain& gain : llvm::drop_end(winner.gains())) {
      rest->set_scratch_bytes(rest->scratch_bytes() - gain.scratch_bytes());
      rest->set_spills(rest->spills() - gain.spills());
    }
    v1::Search::Gain& last = *winner.mutable_gains()->rbegin();
    rest->set_setting(last.setting());
    last = *std::move(rest);
    *search.add_functions() = std::move(winner);
  }
}

}  // namespace kiln::search
