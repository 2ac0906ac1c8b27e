#include "server/worker/incremental/join/finalize_symbols.h"

#include "llvm/ADT/DenseSet.h"
#include "proto/common/status.h"

namespace kiln::join {
namespace {

using llvm::ELF::STB_LOCAL;

// One unit may use a label that another's assembly defines. Returns each such use's definition.
absl::StatusOr<llvm::DenseMap<uint32_t, uint32_t>> FindLabels(const JoinedObject& object) {
  llvm::DenseMap<llvm::StringRef, uint32_t> undefined;
  for (const auto& [i, symbol] : llvm::enumerate(object.symbols)) {
    if (!symbol.IsDefined()) undefined[symbol.name] = i;
  }
  llvm::DenseMap<uint32_t, uint32_t> labels;
  for (const auto& [i, symbol] : llvm::enumerate(object.symbols)) {
    if (!symbol.IsDefined() || symbol.name.starts_with(".L") || symbol.type == llvm::ELF::STT_FILE)
      continue;
    const auto use = undefined.find(symbol.name);
    if (use == undefined.end()) continue;
    // An assembler would have made the label global, or found that it is defined twice.
    const Symbol& used = object.symbols[use->second];
    if (used.binding != llvm::ELF::STB_GLOBAL || used.other != 0 ||
        !labels.try_emplace(use->second, i).second)
      return Uncuttable("its units cannot share a label: " + symbol.name);
  }
  return labels;
}

}  // namespace

absl::Status FinalizeSymbols(JoinedObject& object, const Options& options,
                             llvm::StringSaver& names) {
  ASSIGN_OR_RETURN(const auto labels, FindLabels(object));
  // A unit lists the hidden symbols that it was shown, whether or not it uses them.
  for (Symbol& symbol : object.symbols) {
    symbol.is_dropped |= !symbol.IsDefined() && symbol.binding != llvm::ELF::STB_WEAK &&
                         (symbol.binding == STB_LOCAL || (symbol.other & kVisibility) != 0);
  }
  for (const auto& [use, label] : labels) {
    object.symbols[use].is_dropped = true;
    if (options.exported_labels.contains(object.symbols[label].name))
      object.symbols[label].binding = llvm::ELF::STB_GLOBAL;
    object.symbols[label].address_matters |= object.symbols[use].address_matters;
  }
  llvm::DenseMap<uint32_t, uint32_t> twins;
  for (Section& section : object.sections) {
    for (Relocation& relocation : section.relocations) {
      if (relocation.symbol == kNone) continue;
      if (!labels.empty())
        relocation.symbol = labels.lookup_or(relocation.symbol, relocation.symbol);
      Symbol& known = object.symbols[relocation.symbol];
      if (known.is_dropped && known.binding == STB_LOCAL)
        return Uncuttable("no unit defines a local: " + known.name);
      known.is_dropped = false;
      if (known.binding == STB_LOCAL || (section.flags & llvm::ELF::SHF_EXECINSTR) == 0 ||
          options.bound_locally.empty() || !options.bound_locally.contains(known.name)) {
        continue;
      }
      const auto [twin, is_new] = twins.try_emplace(relocation.symbol, object.symbols.size());
      relocation.symbol = twin->second;
      if (!is_new) continue;
      // The back end gives this name to the local alias of a definition in the same module.
      Symbol symbol = known;
      symbol.name = names.save(".L" + symbol.name + "$local");
      symbol.binding = STB_LOCAL;
      object.symbols.push_back(symbol);
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln::join
