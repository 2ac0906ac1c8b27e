#include "server/worker/incremental/symbols.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Mangler.h"
#include "llvm/Target/TargetMachine.h"
#include "proto/common/status.h"
#include "server/worker/compile/lean.h"
#include "server/worker/incremental/cuttable.h"
#include "server/worker/incremental/groups.h"
#include "server/worker/incremental/module_facts.h"
#include "server/worker/incremental/stable_names.h"
#include "server/worker/targets/target_info.h"

namespace kiln::incremental {
namespace {

using llvm::GlobalValue;

// Every user decodes its own copy, and loads from a larger table seldom have a constant index.
constexpr size_t kMaxImportedConstantBytes = 16 << 10;
// A table with more entries that name a global, and more users, is busy.
constexpr size_t kBusyTableSize = 16;

}  // namespace

bool Symbol::IsImportedConstant() const {
  return HasSmallValue() && cast<llvm::GlobalVariable>(value)->isConstant();
}

bool Symbol::HasSmallValue() const {
  const auto* variable = dyn_cast<llvm::GlobalVariable>(value);
  return variable != nullptr && variable->hasDefinitiveInitializer() && !is_busy_table &&
         original && original->definition.bytes.size() <= kMaxImportedConstantBytes;
}

SymbolTable::SymbolTable(llvm::Module& module, const llvm::TargetMachine& machine, bool is_lean)
    : module_(module),
      machine_(machine),
      is_lean_(is_lean),
      common_(ir_codec::FindCommon(module)),
      encoder_(module, common_, std::not_fn(ir_codec::IsLabelTable), &outline_) {}

absl::Status SymbolTable::Build() {
  const llvm::TargetLibraryInfoImpl library(machine_.getTargetTriple(), machine_.Options.VecLib);
  RETURN_IF_ERROR(CheckCuttable(module_, machine_));
  RETURN_IF_ERROR(assembly_.CheckFileScope(module_.getModuleInlineAsm()));
  RecordModuleFacts(module_, library);
  ListSymbols();
  TakeUsedLists();
  GiveStableNames(module_, encoder_, library, [this](const GlobalValue& value) {
    return (*this)[value].owned_role != Recipe::OWNED;
  });
  for (Symbol& symbol : symbols_) MakeLinkable(symbol);
  outline_.KeyBySymbols(module_);
  prelude_ = encoder_.EncodePrelude();
  groups_ = FindGroups(*this);
  for (Symbol& symbol : symbols_) {
    if (symbol.is_root) RETURN_IF_ERROR(Reach(symbol));
  }
  for (Symbol& symbol : symbols_) {
    symbol.is_busy_table = symbol.original && symbol.users > kBusyTableSize &&
                           symbol.original->references.size() > kBusyTableSize;
  }
  return encoder_.Check();
}

void SymbolTable::ListSymbols() {
  const TargetInfo& info = TargetInfo::Of(machine_.getTargetTriple());
  const bool copies_callees = info.facts.cut_strategy == CutStrategy::kCopyCallees;
  const bool internalizes = info.InternalizesSymbols();
  const auto unseen = is_lean_ ? FindUnseen(module_) : llvm::DenseSet<const llvm::GlobalObject*>();
  const llvm::Mangler mangler;
  for (GlobalValue& value : module_.global_values()) {
    if (value.getName() == "llvm.used" || value.getName() == "llvm.compiler.used") continue;
    Symbol& symbol = symbols_.emplace_back(&value, symbols_.size());
    by_value_[&value] = &symbol;
    if (value.isDeclaration()) continue;

    const auto* function = dyn_cast<llvm::Function>(&value);
    const bool is_per_kernel = value.getAddressSpace() == info.facts.kernel_address_space;
    const bool is_internalized =
        internalizes && (function ? !function->hasKernelCallingConv() : value.use_empty());
    symbol.is_copied = (copies_callees && function != nullptr) || is_per_kernel;
    symbol.is_root = !value.isDiscardableIfUnused() && !is_per_kernel && !is_internalized &&
                     !unseen.contains(dyn_cast<llvm::GlobalObject>(&value));
    symbol.is_local = value.hasLocalLinkage() ||
                      (is_internalized && function != nullptr && symbol.CanBeEmitted());
    if (!symbol.is_local) continue;
    llvm::raw_string_ostream object_name(symbol.object_name);
    mangler.getNameWithPrefix(object_name, &value, /*CannotUsePrivateLabel=*/false);
    symbol.input_name = value.hasName() ? value.getName() : symbol.object_name;
  }
}

void SymbolTable::TakeUsedLists() {
  for (const Recipe::Role role : {Recipe::KEPT, Recipe::RETAINED}) {
    llvm::SmallVector<GlobalValue*> used;
    llvm::collectUsedGlobalVariables(module_, used, /*CompilerUsed=*/role == Recipe::KEPT);
    for (const GlobalValue* value : used) {
      Symbol& symbol = (*this)[*value];
      symbol.owned_role = role;
      symbol.is_root = symbol.CanBeEmitted();
    }
  }
}

void SymbolTable::MakeLinkable(Symbol& symbol) {
  GlobalValue& value = *symbol.value;
  if (value.hasLinkOnceLinkage()) {
    value.setLinkage(GlobalValue::getWeakLinkage(value.hasLinkOnceODRLinkage()));
  } else if (value.hasLocalLinkage() && !symbol.is_copied && !ir_codec::IsLabelTable(value)) {
    value.setLinkage(GlobalValue::ExternalLinkage);
    value.setVisibility(GlobalValue::HiddenVisibility);
  }
}

absl::Status SymbolTable::Reach(Symbol& symbol) {
  for (std::vector<Symbol*> pending = {&symbol}; !pending.empty();) {
    Symbol& next = *pending.back();
    pending.pop_back();
    if (next.original) continue;
    RETURN_IF_ERROR(Encode(next));
    for (const auto& reference : next.original->references) pending.push_back(reference.symbol);
    if (next.CanBeEmitted() && !std::exchange(GroupOf(next).is_reached, true))
      llvm::append_range(pending, GroupOf(next).members);
  }
  return encoder_.Check();
}

absl::Status SymbolTable::Encode(Symbol& symbol) {
  symbol.original = std::make_unique<EncodedGlobal>();
  EncodedGlobal& encoded = *symbol.original;
  encoded.declaration.bytes = encoder_.EncodeDeclaration(*symbol.value);
  if (symbol.value->isDeclaration()) return absl::OkStatus();
  ir_codec::Definition definition = encoder_.EncodeDefinition(*symbol.value);
  for (const llvm::StringRef text : definition.assembly)
    RETURN_IF_ERROR(assembly_.CheckInline(text));
  encoded.definition.bytes = std::move(definition.bytes);
  encoded.calls_indirectly = definition.calls_indirectly;
  for (const auto& [global, usage] : definition.references) {
    RETURN_IF_ERROR(CheckReference(*global, usage));
    ++encoded.references.emplace_back(&(*this)[*global], usage).symbol->users;
  }
  return absl::OkStatus();
}

}  // namespace kiln::incremental
