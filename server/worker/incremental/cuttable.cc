#include "server/worker/incremental/cuttable.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Target/TargetMachine.h"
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

// Directives that affect only the bytes in which they stand.
constexpr StringRef kLocalDirectives[] = {
    ".2byte", ".4byte", ".8byte", ".align", ".balign",  ".byte", ".dword", ".endr",  ".fill",
    ".half",  ".insn",  ".irp",   ".long",  ".p2align", ".quad", ".rept",  ".short", ".word"};

// Splits assembly into its statements, without their labels.
llvm::SmallVector<StringRef> Statements(StringRef text) {
  llvm::SmallVector<StringRef> statements;
  llvm::SplitString(text, statements, "\n;");
  for (StringRef& statement : statements) {
    statement = statement.trim();
    while (llvm::getToken(statement).first.contains(':'))
      statement = statement.split(':').second.trim();
  }
  return statements;
}

// libstdc++'s <iostream> has a .globl, of a symbol in the library.
bool OnlyNamesOutsiders(StringRef assembly, const llvm::Module& module) {
  return llvm::all_of(Statements(assembly), [&](StringRef statement) {
    const auto [word, name] = llvm::getToken(statement);
    return word.empty() || (word == ".globl" && !name.contains(',') && !name.contains('"') &&
                            module.getNamedValue(name.trim()) == nullptr);
  });
}

}  // namespace

absl::Status CheckCuttable(const llvm::Module& module, const llvm::TargetMachine& machine) {
  if (!OnlyNamesOutsiders(module.getModuleInlineAsm(), module))
    return Uncuttable("it has file-scope assembly");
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
    return Uncuttable("it uses " + used.getName() + ", a replaceable alias of a variable");
  // A replaceable callee that is imported for one forced call would be inlined into others too.
  if (const auto* function = dyn_cast<llvm::Function>(&used);
      function != nullptr && usage == ir_codec::Usage::kForcedCall && !used.isDeclaration() &&
      used.isInterposable() && !function->hasFnAttribute(llvm::Attribute::AlwaysInline)) {
    return Uncuttable("it forces the inlining of the weak function " + used.getName());
  }
  return absl::OkStatus();
}

absl::Status CheckCalleesAreKnown(const Symbol& user) {
  // It is emitted with its target. A call through it is the caller's matter.
  if (isa<llvm::GlobalAlias>(user.value) && user.value->getValueType()->isFunctionTy())
    return absl::OkStatus();
  const llvm::StringRef name = user.name();
  if (user.original->calls_indirectly) return Uncuttable(name + " makes an indirect call");
  for (const auto& [symbol, usage] : user.original->references) {
    const llvm::GlobalValue& used = *symbol->value;
    if (!used.getValueType()->isFunctionTy()) {
      if (symbol->is_copied && !user.IsFunctionDefinition())
        return Uncuttable(name + " holds the address of LDS");
    } else if (usage == ir_codec::Usage::kAddress) {
      return Uncuttable(name + " takes the address of the function " + used.getName());
    } else if (!symbol->is_copied || used.isInterposable()) {
      return Uncuttable(name + " calls " + used.getName() + ", whose code the linker chooses");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckInlineAssembly(StringRef text) {
  int saved_options = 0;
  for (const StringRef statement : Statements(text)) {
    const auto [word, rest] = llvm::getToken(statement);
    if (word.contains('=') || rest.ltrim().starts_with('='))
      return Uncuttable("its inline assembly assigns to a symbol");
    if (word == ".option") {
      saved_options += rest.trim() == "push";
      if (saved_options == 0) return Uncuttable("its inline assembly sets an option for good");
      saved_options -= rest.trim() == "pop";
    } else if (word.starts_with('.') && !word.starts_with(".cfi_") &&
               !llvm::is_contained(kLocalDirectives, word)) {
      return Uncuttable("its inline assembly uses " + word);
    }
  }
  return saved_options == 0 ? absl::OkStatus()
                            : Uncuttable("its inline assembly sets an option for good");
}

}  // namespace kiln::incremental
