#include "server/incremental/cuttable.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Target/TargetMachine.h"
#include "proto/common/status.h"

namespace kiln::incremental {
namespace {

using llvm::StringRef;

// The starts of the names of functions that need the whole module, and what they are a sign of.
constexpr std::pair<StringRef, StringRef> kModuleWideCalls[] = {
    {"llvm.amdgcn.iglp.opt", "iglp_opt, which LLVM remembers from one function to the next"},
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

// Without their labels.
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

absl::Status CheckFunction(const llvm::Function& function, const llvm::TargetLibraryInfo& library) {
  if (function.isIntrinsic() && !function.use_empty()) {
    for (const auto& [prefix, what] : kModuleWideCalls) {
      if (function.getName().starts_with(prefix)) return Uncuttable("it uses " + what);
    }
  }
  // Another unit would take it for the library's.
  if (llvm::LibFunc known; function.hasLocalLinkage() &&
                           library.getLibFunc(function.getName(), known) && library.has(known)) {
    return Uncuttable("the static function " + function.getName() +
                      " has a library function's name");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckCuttable(const llvm::Module& module, const llvm::TargetMachine& machine,
                           const llvm::TargetLibraryInfoImpl& library) {
  // libstdc++'s <iostream> has a .globl.
  for (const StringRef statement : Statements(module.getModuleInlineAsm())) {
    if (!statement.empty() && llvm::getToken(statement).first != ".globl")
      return Uncuttable("it has file-scope assembly");
  }
  for (const auto& [flag, what] : kModuleWideFlags) {
    if (module.getModuleFlag(flag) != nullptr) return Uncuttable("it uses " + what);
  }
  if (!module.ifunc_empty()) return Uncuttable("it has an ifunc");
  if (machine.getTargetTriple().isAMDGCN() &&
      machine.getTargetTriple().getOS() != llvm::Triple::AMDHSA)
    return Uncuttable("its target is not amdhsa");
  if (machine.useEmulatedTLS() &&
      llvm::any_of(module.globals(), std::mem_fn(&llvm::GlobalVariable::isThreadLocal))) {
    return Uncuttable("it uses emulated thread-local storage");
  }
  const llvm::TargetLibraryInfo available(library);
  for (const llvm::Function& function : module) RETURN_IF_ERROR(CheckFunction(function, available));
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
