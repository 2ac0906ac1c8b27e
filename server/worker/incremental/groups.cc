#include "server/worker/incremental/groups.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/IR/Constants.h"

namespace kiln::incremental {
namespace {

// The back end leaves an entry out unless it can see this global's definition.
std::vector<const llvm::GlobalValue*> OwnersOfEntries(const llvm::GlobalVariable& list) {
  std::vector<const llvm::GlobalValue*> owners;
  if (list.getName() != "llvm.global_ctors" && list.getName() != "llvm.global_dtors") return owners;
  for (const llvm::Value* entry : list.getInitializer()->operand_values()) {
    const llvm::Constant* data = cast<llvm::Constant>(entry)->getAggregateElement(2U);
    if (const auto* owner = dyn_cast<llvm::GlobalValue>(data->stripPointerCasts()))
      owners.push_back(owner);
  }
  return owners;
}

// For an exported function that is copied, such as the one that clang makes of each OpenCL kernel.
const llvm::Function* OnlyCaller(const Symbol& symbol) {
  if (!symbol.is_copied || !symbol.is_root) return nullptr;
  const llvm::Function* caller = nullptr;
  for (const llvm::User* user : symbol.value->users()) {
    const auto* call = dyn_cast<llvm::CallInst>(user);
    if (call == nullptr || (caller != nullptr && caller != call->getFunction())) return nullptr;
    caller = call->getFunction();
  }
  return caller;
}

// A kernel is aligned to 256 bytes, so it goes first.
auto OrderInUnit(const Symbol* symbol) {
  const auto* function = dyn_cast<llvm::Function>(symbol->value);
  return std::pair(function == nullptr || !function->hasKernelCallingConv(), symbol->name());
}

}  // namespace

std::vector<std::shared_ptr<Group>> FindGroups(SymbolTable& table) {
  llvm::IntEqClasses classes(table.symbols().size());
  llvm::DenseMap<const llvm::Comdat*, uint32_t> comdats;
  std::optional<uint32_t> first_list;
  for (const Symbol& symbol : table.symbols()) {
    if (!symbol.CanBeEmitted()) continue;
    const auto join = [&](const llvm::GlobalValue* other) {
      if (other != nullptr && table[*other].CanBeEmitted())
        classes.join(symbol.index, table[*other].index);
    };
    if (const auto* caller = OnlyCaller(symbol); caller && table[*caller].is_root) join(caller);
    if (const llvm::Comdat* comdat = symbol.value->getComdat())
      classes.join(symbol.index, comdats.try_emplace(comdat, symbol.index).first->second);
    if (const auto* alias = dyn_cast<llvm::GlobalAlias>(symbol.value)) {
      join(alias->getAliaseeObject());
      join(dyn_cast<llvm::GlobalValue>(alias->getAliasee()->stripInBoundsOffsets()));
    } else if (symbol.value->hasAppendingLinkage()) {
      first_list = classes.join(symbol.index, first_list.value_or(symbol.index));
      llvm::for_each(OwnersOfEntries(*cast<llvm::GlobalVariable>(symbol.value)), join);
    }
  }
  std::vector<std::shared_ptr<Group>> groups(table.symbols().size());
  for (Symbol& symbol : table.symbols()) {
    if (!symbol.CanBeEmitted()) continue;
    std::shared_ptr<Group>& group = groups[classes.findLeader(symbol.index)];
    if (group == nullptr) group = std::make_shared<Group>();
    group->members.push_back(&symbol);
    groups[symbol.index] = group;
  }
  for (uint32_t i = 0; i < groups.size(); ++i) {
    if (groups[i] != nullptr && classes.findLeader(i) == i)
      std::ranges::sort(groups[i]->members, {}, OrderInUnit);
  }
  return groups;
}

}  // namespace kiln::incremental
