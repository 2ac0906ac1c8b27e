#include "server/worker/incremental/module_facts.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"
#include "llvm/Transforms/Utils/GlobalStatus.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "server/worker/incremental/ir_codec/format.h"
#include "server/worker/incremental/late_facts.h"
#include "server/worker/targets/target_info.h"

namespace kiln::incremental {
namespace {

using llvm::GlobalValue;

// These bounds keep the work linear in the size of the module.
constexpr unsigned kMaxUsesOfSlot = 64;
constexpr int kMaxPropagationDepth = 6;

bool IsFinal(const GlobalValue& global) { return global.isDSOLocal() && !global.isInterposable(); }

// Where neither can be replaced at link time, an alias is its target.
void ResolveAliases(llvm::Module& module) {
  llvm::SmallVector<GlobalValue*> listed;
  llvm::collectUsedGlobalVariables(module, listed, /*CompilerUsed=*/false);
  llvm::collectUsedGlobalVariables(module, listed, /*CompilerUsed=*/true);
  const llvm::SmallPtrSet<GlobalValue*, 8> used(llvm::from_range, listed);
  for (llvm::GlobalAlias& alias : llvm::make_early_inc_range(module.aliases())) {
    if (alias.hasLocalLinkage() && used.contains(&alias)) continue;
    // Other objects look for a thread_local's initialiser through such an alias, so it stays.
    if (alias.hasLinkOnceODRLinkage() && !alias.use_empty())
      alias.setLinkage(GlobalValue::WeakODRLinkage);
    const llvm::GlobalObject* target = alias.getAliaseeObject();
    if (target != nullptr && IsFinal(alias) && IsFinal(*target))
      alias.replaceAllUsesWith(alias.getAliasee());
    if (alias.hasLocalLinkage() && alias.use_empty()) alias.eraseFromParent();
  }
}

// A global may have the name of a library function without being it. A unit that cannot see it
// would add calls to it, and one that sees it shared would take it for the library's.
void DisownShadowedLibraryFunctions(llvm::Module& module,
                                    const llvm::TargetLibraryInfoImpl& library) {
  llvm::AttrBuilder shadowed(module.getContext());
  for (const GlobalValue& global : module.global_values()) {
    llvm::LibFunc known;
    if (!library.getLibFunc(global.getName(), known)) continue;
    const auto* function = dyn_cast<llvm::Function>(&global);
    if (function == nullptr || function->hasLocalLinkage() || !library.getLibFunc(*function, known))
      shadowed.addAttribute(
          ("no-builtin-" + GlobalValue::dropLLVMManglingEscape(global.getName())).str());
  }
  if (!shadowed.hasAttributes()) return;
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) function.addFnAttrs(shadowed);
  }
}

void MarkAddressUnused(GlobalValue& global) {
  if (global.hasGlobalUnnamedAddr()) return;
  global.setUnnamedAddr(global.hasLocalLinkage() ? GlobalValue::UnnamedAddr::Global
                                                 : GlobalValue::UnnamedAddr::Local);
}

void RecordVariableFacts(llvm::GlobalVariable& variable) {
  llvm::GlobalStatus status;
  if (!variable.hasLocalLinkage() || llvm::GlobalStatus::analyzeGlobal(&variable, status)) return;
  if (!status.IsCompared) MarkAddressUnused(variable);
  const bool is_stored_in_vain =
      status.StoredType == llvm::GlobalStatus::InitializerStored &&
      llvm::all_of(variable.users(), llvm::IsaPred<llvm::LoadInst, llvm::StoreInst>);
  if ((status.StoredType == llvm::GlobalStatus::NotStored || is_stored_in_vain) &&
      !variable.hasSection() && status.Ordering == llvm::AtomicOrdering::NotAtomic &&
      variable.hasDefinitiveInitializer() &&
      variable.getAddressSpace() !=
          TargetInfo::Of(variable.getParent()->getTargetTriple()).facts.kernel_address_space) {
    if (is_stored_in_vain) RemoveStores(variable);
    variable.setConstant(true);
  }
}

// The constant that a value is, or that it is loaded from a variable which holds nothing else. A
// front end keeps every parameter in such a variable.
llvm::Constant* KnownValue(llvm::Value* value) {
  const auto* load = dyn_cast<llvm::LoadInst>(value);
  if (load == nullptr) return dyn_cast<llvm::Constant>(value);
  const llvm::Value* slot = load->getPointerOperand();
  if (!isa<llvm::AllocaInst>(slot) || !load->isSimple() || slot->hasNUsesOrMore(kMaxUsesOfSlot))
    return nullptr;
  llvm::Constant* held = nullptr;
  for (const llvm::User* user : slot->users()) {
    if (isa<llvm::LoadInst, llvm::LifetimeIntrinsic>(user)) continue;
    if (!isa<llvm::StoreInst>(user) || held != nullptr) return nullptr;
    held = dyn_cast<llvm::Constant>(user->getOperand(0));
    if (held == nullptr || held->getType() != load->getType()) return nullptr;
  }
  return held;
}

// The values that calls pass for an argument, if all of them are constants.
std::optional<llvm::SmallVector<llvm::Constant*>> KnownArguments(llvm::Argument& parameter) {
  if (parameter.use_empty() || parameter.hasPointeeInMemoryValueAttr()) return std::nullopt;
  llvm::SmallVector<llvm::Constant*> values;
  for (llvm::User* call : parameter.getParent()->users()) {
    values.push_back(KnownValue(cast<llvm::CallBase>(call)->getArgOperand(parameter.getArgNo())));
    if (values.back() == nullptr || values.back()->isThreadDependent()) return std::nullopt;
  }
  return values;
}

// Gives each parameter the one constant that it can be, or else a range. Says whether any became a
// constant.
bool PropagateArguments(llvm::Function& function) {
  bool changed = false;
  for (llvm::Argument& parameter : function.args()) {
    const auto values = KnownArguments(parameter);
    if (!values) continue;
    if (llvm::all_equal(*values)) {
      parameter.replaceAllUsesWith(values->front());
      changed = true;
    } else if (parameter.getType()->isIntegerTy() &&
               !parameter.hasAttribute(llvm::Attribute::Range) &&
               llvm::all_of(*values, llvm::IsaPred<llvm::ConstantInt>)) {
      llvm::ConstantRange range = values->front()->toConstantRange();
      for (const llvm::Constant* value : *values) range = range.unionWith(value->toConstantRange());
      if (!range.isFullSet())
        parameter.addAttr(
            llvm::Attribute::get(function.getContext(), llvm::Attribute::Range, range));
    }
  }
  // A debugger must not call it with other arguments.
  if (llvm::DISubprogram* described = function.getSubprogram();
      changed && described != nullptr && described->getType() != nullptr) {
    described->replaceType(llvm::MDNode::replaceWithPermanent(
        described->getType()->cloneWithCC(llvm::dwarf::DW_CC_nocall)));
  }
  return changed;
}

// The fast calling convention passes more arguments in registers.
void UseFastCalls(llvm::Function& function) {
  if (function.getCallingConv() != llvm::CallingConv::C || function.isVarArg() ||
      llvm::any_of(function.users(),
                   [](auto* call) { return cast<llvm::CallBase>(call)->isMustTailCall(); }) ||
      llvm::any_of(function, [](auto& block) { return block.getTerminatingMustTailCall(); })) {
    return;
  }
  function.setCallingConv(llvm::CallingConv::Fast);
  for (llvm::User* call : function.users())
    cast<llvm::CallBase>(call)->setCallingConv(llvm::CallingConv::Fast);
}

bool IsOnlyCalled(const llvm::Function& function) {
  return llvm::all_of(function.uses(), [&](const llvm::Use& use) {
    const auto* call = dyn_cast<llvm::CallBase>(use.getUser());
    return call != nullptr && call->isCallee(&use) &&
           call->getFunctionType() == function.getFunctionType();
  });
}

// Calls `visit` for each instruction or global that has the constant in it.
void VisitHolders(llvm::Constant& constant, llvm::function_ref<void(llvm::User&)> visit) {
  for (llvm::User* user : constant.users()) {
    isa<llvm::Instruction, GlobalValue>(user) ? visit(*user)
                                              : VisitHolders(*cast<llvm::Constant>(user), visit);
  }
}

void MarkLabelTables(llvm::Function& function) {
  llvm::SmallSetVector<llvm::GlobalVariable*, 2> tables;
  for (const llvm::BasicBlock& block : function) {
    if (!block.hasAddressTaken()) continue;
    VisitHolders(*llvm::BlockAddress::lookup(&block), [&](llvm::User& holder) {
      if (auto* table = dyn_cast<llvm::GlobalVariable>(&holder)) tables.insert(table);
    });
  }
  for (llvm::GlobalVariable* table : tables) {
    bool is_private = table->hasLocalLinkage() && !table->hasSection() && !table->hasComdat();
    VisitHolders(*table, [&](llvm::User& holder) {
      const auto* instruction = dyn_cast<llvm::Instruction>(&holder);
      is_private &= instruction != nullptr && instruction->getFunction() == &function;
    });
    if (is_private) table->addAttribute(ir_codec::kLabelTable);
  }
}

}  // namespace

void RecordModuleFacts(llvm::Module& module, const llvm::TargetLibraryInfoImpl& library) {
  ResolveAliases(module);
  DisownShadowedLibraryFunctions(module, library);
  // The local functions whose every call is in this module and direct.
  std::vector<llvm::Function*> enclosed;
  for (llvm::Function& function : module) {
    MarkLabelTables(function);
    if (function.isIntrinsic() || function.hasOptNone()) continue;
    if (llvm::LibFunc known; !function.isDeclaration() && !function.hasLocalLinkage() &&
                             library.getLibFunc(function, known))
      function.addFnAttr(kIsKnownToLlvm);
    if (function.isDeclaration() && !function.hasFnAttribute(llvm::Attribute::NoBuiltin))
      llvm::inferNonMandatoryLibFuncAttrs(function, llvm::TargetLibraryInfo(library, &function));
    if (function.hasKernelCallingConv() || !IsOnlyCalled(function)) continue;
    MarkAddressUnused(function);
    if (function.hasLocalLinkage() && !function.use_empty() &&
        !function.hasFnAttribute(llvm::Attribute::Naked)) {
      enclosed.push_back(&function);
    }
  }
  for (llvm::Function* function : enclosed) UseFastCalls(*function);
  for (int depth = 0; depth < kMaxPropagationDepth; ++depth) {
    if (llvm::count_if(enclosed, [](auto* function) { return PropagateArguments(*function); }) == 0)
      break;
  }
  for (llvm::GlobalVariable& variable : module.globals()) RecordVariableFacts(variable);
}

}  // namespace kiln::incremental
