#include "server/worker/search/verdict.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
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

uint32_t CountWarnings(const v1::CompileResponse& response) {
  return std::ranges::count(response.diagnostics(), v1::Diagnostic::WARNING,
                            &v1::Diagnostic::severity);
}

bool HasScratch(const v1::FunctionStatistics& kernel) {
  return kernel.scratch_bytes() > 0 || Spills(kernel) > 0;
}

const std::string* NewSymbol(const Finding& was, const Finding& now, bool has_library) {
  llvm::StringSet<> known(llvm::from_range, was.undefined_symbols());
  // LLVM may call these from any code.
  if (has_library) known.insert_range(std::array{"memcpy", "memmove", "memset"});
  for (const std::string& symbol : now.undefined_symbols()) {
    if (!known.contains(symbol)) return &symbol;
  }
  return nullptr;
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

std::string WhyNotSmaller(const Finding& stock, const Finding& searched, bool has_library) {
  // A program may count on the optimiser to delete a call to a function that is defined nowhere.
  if (const std::string* symbol = NewSymbol(stock, searched, has_library))
    return "its code needs a symbol that stock's does not: " + *symbol;
  if (searched.warnings() > stock.warnings()) return "it has a warning that stock's does not";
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
