#include "server/worker/incremental/unit_module.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "server/worker/incremental/cuttable.h"
#include "server/worker/incremental/ir_codec/encoder.h"
#include "server/worker/incremental/late_facts.h"
#include "server/worker/incremental/roles.h"

namespace kiln::incremental {
namespace {

using llvm::GlobalValue;

// Stands for the users of shared copies in other units.
constexpr char kOtherUsers[] = "kiln.other_users";

// LLVM trusts a variable's size, as for _FORTIFY_SOURCE, only if it has an initialiser.
void GiveUnknownValue(llvm::GlobalVariable& variable) {
  variable.setInitializer(llvm::PoisonValue::get(variable.getValueType()));
  variable.setExternallyInitialized(true);
  variable.setLinkage(GlobalValue::AvailableExternallyLinkage);
}

// Roughly as the inliner counts, but never more.
uint32_t InliningWeight(const llvm::Instruction& instruction) {
  constexpr uint32_t kCallWeight = 6;
  if (const auto* address = dyn_cast<llvm::GetElementPtrInst>(&instruction))
    return address->hasAllConstantIndices() ? 0 : 1;
  if (const auto* branch = dyn_cast<llvm::BranchInst>(&instruction))
    return branch->isUnconditional() ? 0 : 1;
  if (const auto* intrinsic = dyn_cast<llvm::IntrinsicInst>(&instruction))
    return intrinsic->isAssumeLikeIntrinsic() ? 0 : 1;
  if (const auto* call = dyn_cast<llvm::CallBase>(&instruction))
    return call->getCalledFunction() != nullptr ? kCallWeight + call->arg_size() : 1;
  const bool is_free =
      instruction.isCast() || isa<llvm::PHINode, llvm::AllocaInst, llvm::ExtractValueInst,
                                  llvm::UnreachableInst, llvm::FreezeInst>(instruction);
  return is_free ? 0 : 1;
}

}  // namespace

UnitModule::UnitModule(llvm::LLVMContext& context, llvm::StringRef prelude, const Recipe& recipe,
                       llvm::ArrayRef<llvm::StringRef> parts)
    : module_("", context), decoder_(module_, prelude) {
  module_.setModuleInlineAsm(recipe.module_assembly());
  const auto next_part = [&] {
    if (parts.empty()) llvm::reportFatalInternalError("a unit lacks a part");
    return parts.consume_front();
  };
  members_.reserve(recipe.roles_size());
  for (int i = 0; i < recipe.roles_size(); ++i) {
    const Recipe::Role role = recipe.roles(i);
    GlobalValue& global = decoder_.Declare(next_part(), IsEmitted(role));
    members_.push_back(
        {role, &global, global.getLinkage(), HasDefinition(role) ? next_part() : ""});
    // LLVM assumes nothing about the address of a weak declaration.
    if (!IsEmitted(role) && !global.hasExternalWeakLinkage()) {
      global.setLinkage(role == Recipe::DECLARED_UNPLACED ? GlobalValue::ExternalWeakLinkage
                                                          : GlobalValue::ExternalLinkage);
    }
    if (role == Recipe::DECLARED_SIZED) GiveUnknownValue(cast<llvm::GlobalVariable>(global));
  }
  for (const Member& member : members_) {
    if (IsEmitted(member.role) || (IsImported(member.role) && !isa<llvm::Function>(member.value)))
      Define(member);
  }
  if (recipe.step() == Recipe::SIMPLIFY) {
    for (llvm::Function& function : module_) UseInterfaces(function);
    return;
  }
  for (const Member& member : members_) {
    if (member.role != Recipe::UNWRITTEN && member.role != Recipe::UNREAD) continue;
    auto& variable = *cast<llvm::GlobalVariable>(member.value);
    RemoveStores(variable);
    variable.setConstant(member.role == Recipe::UNWRITTEN);
  }
  ListUsed();
  if (decoder_.common().compile_unit != nullptr) ListDebugVariables();
}

void UnitModule::Define(const Member& member) {
  GlobalValue& global = *member.global();
  decoder_.Define(global, member.definition);
  if (IsOwned(member.role)) {
    // The inliner would delete an available_externally function that nothing calls.
    if (global.hasAvailableExternallyLinkage()) global.setLinkage(GlobalValue::WeakODRLinkage);
    return;
  }
  cast<llvm::GlobalObject>(global).setComdat(nullptr);
  // LDS is never emitted, and with its own linkage a kernel has as much as in a whole compile.
  if (member.role == Recipe::COPIED && isa<llvm::GlobalVariable>(global)) return;
  const bool is_elsewhere = member.role == Recipe::IMPORTED || member.role == Recipe::UNWRITTEN;
  global.setLinkage(is_elsewhere ? GlobalValue::AvailableExternallyLinkage
                                 : GlobalValue::InternalLinkage);
  // The unit that owns a variable emits its debug information.
  if (is_elsewhere && isa<llvm::GlobalVariable>(global))
    cast<llvm::GlobalVariable>(global).eraseMetadata(llvm::LLVMContext::MD_dbg);
}

void UnitModule::ImportFunctions() {
  for (const Member& member : members_) {
    if (IsImported(member.role) && isa<llvm::Function>(member.value)) Define(member);
  }
}

void UnitModule::ListUsed() {
  std::vector<GlobalValue*> kept, retained;
  std::vector<llvm::Constant*> shared;
  for (const Member& member : members_) {
    if (member.role == Recipe::COPIED_SHARED) shared.push_back(member.global());
    if (member.role == Recipe::KEPT) kept.push_back(member.global());
    if (member.role == Recipe::RETAINED) retained.push_back(member.global());
  }
  if (!shared.empty()) {
    llvm::Constant* list = llvm::ConstantStruct::getAnon(shared);
    kept.push_back(new llvm::GlobalVariable(module_, list->getType(), /*isConstant=*/true,
                                            GlobalValue::PrivateLinkage, list, kOtherUsers));
  }
  llvm::appendToCompilerUsed(module_, kept);
  llvm::appendToUsed(module_, retained);
}

void UnitModule::ForgetOtherUsers(llvm::Module& module) {
  llvm::GlobalVariable* list = module.getNamedGlobal(kOtherUsers);
  llvm::removeFromUsedLists(module, [&](const llvm::Constant* entry) { return entry == list; });
}

// The back end describes the variables that a compile unit lists.
void UnitModule::ListDebugVariables() {
  llvm::SmallVector<llvm::DIGlobalVariableExpression*> expressions;
  for (const llvm::GlobalVariable& variable : module_.globals()) {
    if (!variable.isDeclaration()) variable.getDebugInfo(expressions);
  }
  if (expressions.empty()) return;
  decoder_.common().compile_unit->replaceGlobalVariables(
      llvm::MDTuple::get(module_.getContext(), llvm::to_vector_of<llvm::Metadata*>(expressions)));
}

absl::Status UnitModule::EncodeSimplified(UnitResult& result) {
  llvm::SmallPtrSet<const llvm::Value*, 32> have_parts;
  for (const Member& member : members_) have_parts.insert(member.value);
  ir_codec::Encoder encoder(module_, decoder_.common(), [&](const GlobalValue& global) {
    return have_parts.contains(&global);
  });
  for (const Member& member : members_) {
    if (!IsOwned(member.role)) continue;
    if (!member.value) return Uncuttable("a pass replaced a function");
    auto& function = *cast<llvm::Function>(member.value);
    function.setLinkage(member.stated_linkage);
    UseInterfaces(function);
    if (function.hasExactDefinition()) RecordInterface(function);
    SimplifiedFunction& simplified = *result.add_functions();
    simplified.set_declaration(encoder.EncodeDeclaration(function));
    ir_codec::Definition definition = encoder.EncodeDefinition(function);
    simplified.set_definition(std::move(definition.bytes));
    simplified.set_calls_indirectly(definition.calls_indirectly);
    for (const auto& [global, usage] : definition.references) {
      simplified.add_references(global->getName().str());
      simplified.add_usages(static_cast<uint32_t>(usage));
      simplified.add_accesses(AccessesOf(*global, function));
    }
    for (const llvm::Instruction& instruction : llvm::instructions(function))
      simplified.set_size(simplified.size() + InliningWeight(instruction));
  }
  return encoder.Check();
}

void UnitModule::ListSurvivors(UnitResult& result) const {
  // Survivors are found by name, since a pass may replace a function with another.
  for (const GlobalValue& global : module_.global_values()) {
    if (!global.use_empty() && !global.getName().starts_with("llvm."))
      result.add_survivors(global.getName().str());
  }
}

void UnitModule::ListReferences(llvm::StringRef object, UnitResult& result) {
  const auto file = llvm::cantFail(llvm::object::ObjectFile::createELFObjectFile({object, ""}));
  llvm::SmallSetVector<llvm::StringRef, 16> names;
  for (const llvm::object::SectionRef& section : file->sections()) {
    // Its many relocations name only the unit's own labels.
    if (llvm::cantFail(section.getName()).starts_with(".rela.debug_")) continue;
    for (const llvm::object::RelocationRef& relocation : section.relocations()) {
      if (const auto symbol = relocation.getSymbol();
          symbol != file->symbol_end() &&
          llvm::cantFail(symbol->getSection()) == file->section_end())
        names.insert(llvm::cantFail(symbol->getName()));
    }
  }
  for (const llvm::StringRef name : names) result.add_survivors(name.str());
}

void UnitModule::PrepareForBackEnd() {
  for (const Member& member : members_) {
    if (!member.value || member.role == Recipe::DECLARED || HasDefinition(member.role)) continue;
    if (member.role == Recipe::DECLARED_SIZED)
      cast<llvm::GlobalVariable>(member.value)->setInitializer(nullptr);
    member.global()->setLinkage(GlobalValue::ExternalLinkage);
  }
}

}  // namespace kiln::incremental
