#include "server/worker/incremental/join/finalize_symbols.h"

#include "llvm/ADT/DenseSet.h"
#include "proto/common/status.h"

namespace kiln::join {
namespace {

using llvm::ELF::STB_LOCAL;

// In a whole compile, inline assembly could have meant another function's label.
absl::Status CheckLabels(const JoinedObject& object) {
  llvm::DenseSet<llvm::StringRef> undefined;
  for (const Symbol& symbol : object.symbols) {
    if (!symbol.IsDefined()) undefined.insert(symbol.name);
  }
  for (const Symbol& symbol : object.symbols) {
    if (symbol.IsDefined() && !symbol.name.starts_with(".L") && undefined.contains(symbol.name) &&
        symbol.type != llvm::ELF::STT_FILE) {
      return Uncuttable("one function's assembly uses another's label " + symbol.name);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FinalizeSymbols(JoinedObject& object, const llvm::StringSet<>& bound_locally,
                             llvm::StringSaver& names) {
  RETURN_IF_ERROR(CheckLabels(object));
  for (Symbol& symbol : object.symbols)
    symbol.is_dropped = symbol.binding == STB_LOCAL && !symbol.IsDefined();
  llvm::DenseMap<uint32_t, uint32_t> twins;
  for (Section& section : object.sections) {
    for (Relocation& relocation : section.relocations) {
      if (relocation.symbol == kNone) continue;
      Symbol symbol = object.symbols[relocation.symbol];
      if (symbol.is_dropped) return Uncuttable("no unit defines " + symbol.name);
      if (symbol.binding == STB_LOCAL || (section.flags & llvm::ELF::SHF_EXECINSTR) == 0 ||
          bound_locally.empty() || !bound_locally.contains(symbol.name)) {
        continue;
      }
      const auto [twin, is_new] = twins.try_emplace(relocation.symbol, object.symbols.size());
      relocation.symbol = twin->second;
      if (!is_new) continue;
      // The back end gives this name to the local alias of a definition in the same module.
      symbol.name = names.save(".L" + symbol.name + "$local");
      symbol.binding = STB_LOCAL;
      object.symbols.push_back(symbol);
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln::join
