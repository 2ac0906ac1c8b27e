#include "server/worker/incremental/cuttable.h"

#include "llvm/Target/TargetMachine.h"
#include "server/worker/incremental/debug/merge.h"
#include "server/worker/targets/target_info.h"

namespace kiln::incremental {
namespace {

using llvm::StringRef;

// The starts of the names of functions that need the whole module, and what they are a sign of.
constexpr std::pair<StringRef, StringRef> kModuleWideCalls[] = {
    {"llvm.coro.", "coroutines"},
    {"llvm.init.trampoline", "trampolines"},
    {"llvm.instrprof.", "profile counters"},
    {"llvm.localescape", "escaped frames"},
    {"llvm.type.", "type tests"},
};
constexpr std::pair<StringRef, StringRef> kModuleWideFlags[] = {
    {"CG Profile", "a profile"},
    {"CSProfileSummary", "a profile"},
    {"ProfileSummary", "a profile"},
    {"openmp", "OpenMP"},
};

}  // namespace

absl::Status CheckCuttable(const llvm::Module& module, const llvm::TargetMachine& machine) {
  RETURN_IF_ERROR(debug::CheckMergeable(module));
  if (module.getNamedMetadata("llvm.dbg.cu") != nullptr &&
      !TargetInfo::Of(machine.getTargetTriple()).facts.join.offset_relocation)
    return Uncuttable("its target's debug information cannot be joined");
  for (const auto& [flag, what] : kModuleWideFlags) {
    if (module.getModuleFlag(flag) != nullptr) return Uncuttable("it uses " + what);
  }
  if (!module.ifunc_empty()) return Uncuttable("it has an ifunc");
  RETURN_IF_ERROR(TargetInfo::Of(machine.getTargetTriple()).CheckCuttable(module));
  if (machine.useEmulatedTLS() &&
      llvm::any_of(module.globals(), std::mem_fn(&llvm::GlobalVariable::isThreadLocal))) {
    return Uncuttable("it uses emulated thread-local storage");
  }
  for (const llvm::Function& function : module) {
    if (!function.isIntrinsic() || function.use_empty()) continue;
    for (const auto& [prefix, what] : kModuleWideCalls) {
      if (function.getName().starts_with(prefix)) return Uncuttable("it uses " + what);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckReference(const llvm::GlobalValue& used, ir_codec::Usage usage) {
  // Alias analysis takes two declarations for two objects.
  if (isa<llvm::GlobalAlias>(used) && !used.getValueType()->isFunctionTy())
    return Uncuttable("it uses a replaceable alias of a variable: " + used.getName());
  // A replaceable callee that is imported for one forced call would be inlined into others too.
  if (const auto* function = dyn_cast<llvm::Function>(&used);
      function != nullptr && usage == ir_codec::Usage::kForcedCall && !used.isDeclaration() &&
      used.isInterposable() && !function->hasFnAttribute(llvm::Attribute::AlwaysInline)) {
    return Uncuttable("it forces the inlining of a weak function: " + used.getName());
  }
  return absl::OkStatus();
}

absl::Status CheckCalleesAreKnown(const Symbol& user) {
  // It is emitted with its target. A call through it is the caller's matter.
  if (isa<llvm::GlobalAlias>(user.value) && user.value->getValueType()->isFunctionTy())
    return absl::OkStatus();
  const llvm::StringRef name = user.name();
  if (user.original->calls_indirectly) return Uncuttable("it makes an indirect call: in " + name);
  for (const auto& [symbol, usage, accesses] : user.original->references) {
    const llvm::GlobalValue& used = *symbol->value;
    if (!used.getValueType()->isFunctionTy()) {
      if (symbol->is_copied && !user.IsFunctionDefinition())
        return Uncuttable("a variable holds the address of LDS: " + name);
    } else if (usage == ir_codec::Usage::kAddress) {
      return Uncuttable("it takes the address of a function: " + used.getName());
    } else if (!symbol->is_copied || used.isInterposable()) {
      return Uncuttable("it calls code that the linker chooses: " + used.getName());
    }
  }
  return absl::OkStatus();
}

absl::Status CheckIsInlined(const Symbol& used) {
  const auto* function = dyn_cast<llvm::Function>(used.value);
  // C++ promises a definition elsewhere. C programs often have none, and count on the inliner.
  if (function != nullptr && function->hasAvailableExternallyLinkage() &&
      (function->hasFnAttribute(llvm::Attribute::AlwaysInline) || !used.name().starts_with("_Z")))
    return Uncuttable("it still uses an inline function that may be defined nowhere: " +
                      used.name());
  return absl::OkStatus();
}

}  // namespace kiln::incremental
