#include "server/worker/compile/check_instrumentation.h"

#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

using llvm::Attribute;

struct Instrumentation {
  llvm::StringLiteral flag;
  // What the front end leaves: an attribute on functions, or else named metadata or a module flag.
  Attribute::AttrKind attribute;
  llvm::StringLiteral metadata;
  // What only the passes leave: a function with this prefix. Sources call a sanitizer's runtime
  // too.
  llvm::StringLiteral constructor;
  // A pipeline that adds it, or "" if it needs files.
  llvm::StringLiteral passes;
};

constexpr Instrumentation kKinds[] = {
    {"-fsanitize=address", Attribute::SanitizeAddress, "", "asan.module_ctor", "asan"},
    {"-fsanitize=hwaddress", Attribute::SanitizeHWAddress, "", "hwasan.module_ctor", "hwasan"},
    {"-fsanitize=memory", Attribute::SanitizeMemory, "", "msan.module_ctor", "msan"},
    {"-fsanitize=thread", Attribute::SanitizeThread, "", "tsan.module_ctor",
     "tsan-module,function(tsan)"},
    {"-fsanitize=type", Attribute::SanitizeType, "", "tysan.module_ctor", "tysan"},
    {"-fsanitize=numerical", Attribute::SanitizeNumericalStability, "", "nsan.module_ctor", "nsan"},
    {"-fsanitize=realtime", Attribute::SanitizeRealtime, "", "rtsan.module_ctor", "rtsan"},
    {"-fsanitize=realtime", Attribute::SanitizeRealtimeBlocking, "", "rtsan.module_ctor", "rtsan"},
    {"-fsanitize=fuzzer", Attribute::OptForFuzzing, "", "__sanitizer_cov_", ""},
    {"-fmemory-profile", Attribute::None, "MemProfProfileFilename", "memprof.module_ctor", ""},
    {"--coverage", Attribute::None, "llvm.gcov", "__llvm_gcov_init", ""}};

// -ftest-coverage alone names no file for counts, and adds no code.
bool NamesCountsFile(const llvm::NamedMDNode* gcov) {
  return gcov != nullptr && llvm::any_of(gcov->operands(), [](const llvm::MDNode* files) {
           const auto* counts = files->getNumOperands() == 3
                                    ? llvm::dyn_cast_or_null<llvm::MDString>(files->getOperand(1))
                                    : nullptr;
           return counts == nullptr || counts->getLength() > 0;
         });
}

bool AsksFor(const Instrumentation& kind, const llvm::Module& module) {
  const bool module_asks =
      !kind.metadata.empty() && (NamesCountsFile(module.getNamedMetadata(kind.metadata)) ||
                                 module.getModuleFlag(kind.metadata));
  return llvm::any_of(module, [&](const llvm::Function& function) {
    return !function.isDeclaration() &&
           (kind.attribute == Attribute::None ? module_asks
                                              : function.hasFnAttribute(kind.attribute));
  });
}

bool Has(const Instrumentation& kind, const llvm::Module& module) {
  // For a kernel, a sanitizer may find nothing to check, and leave only this flag.
  llvm::StringRef name = kind.flag;
  return (name.consume_front("-fsanitize=") &&
          module.getModuleFlag(("nosanitize_" + name).str())) ||
         llvm::any_of(module, [&](const llvm::Function& function) {
           return function.getName().starts_with(kind.constructor);
         });
}

}  // namespace

absl::Status CheckInstrumentation(const llvm::Module& module) {
  if (llvm::any_of(module, [](const llvm::Function& function) {
        return function.getName().starts_with("llvm.instrprof.") && !function.use_empty();
      })) {
    return Rejected(
        "the module has profile counters that no pass has lowered; use --passes "
        "'instrprof,default<O2>', or build it without -fprofile-instr-generate");
  }
  for (const Instrumentation& kind : kKinds) {
    if (!AsksFor(kind, module) || Has(kind, module)) continue;
    return Rejected(
        "the module was built with {0}, but no pass has instrumented it; compile it with clang{1}",
        kind.flag,
        kind.passes.empty() ? "" : (", or use --passes 'default<O2>," + kind.passes + "'").str());
  }
  return absl::OkStatus();
}

}  // namespace kiln
