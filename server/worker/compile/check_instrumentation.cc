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
  // What the passes leave: functions with this prefix.
  llvm::StringLiteral runtime;
  // A pipeline that adds it, or "" if it needs files.
  llvm::StringLiteral passes;
};

constexpr Instrumentation kKinds[] = {
    {"-fsanitize=address", Attribute::SanitizeAddress, "", "__asan_", "asan"},
    {"-fsanitize=hwaddress", Attribute::SanitizeHWAddress, "", "__hwasan_", "hwasan"},
    {"-fsanitize=memory", Attribute::SanitizeMemory, "", "__msan_", "msan"},
    {"-fsanitize=thread", Attribute::SanitizeThread, "", "__tsan_", "tsan-module,function(tsan)"},
    {"-fsanitize=type", Attribute::SanitizeType, "", "__tysan_", "tysan"},
    {"-fsanitize=numerical", Attribute::SanitizeNumericalStability, "", "__nsan_", "nsan"},
    {"-fsanitize=realtime", Attribute::SanitizeRealtime, "", "__rtsan_", "rtsan"},
    {"-fsanitize=realtime", Attribute::SanitizeRealtimeBlocking, "", "__rtsan_", "rtsan"},
    {"-fsanitize=fuzzer", Attribute::OptForFuzzing, "", "__sanitizer_cov_", ""},
    {"-fmemory-profile", Attribute::None, "MemProfProfileFilename", "__memprof_", ""},
    {"--coverage", Attribute::None, "llvm.gcov", "__llvm_gcov_", ""}};

bool AsksFor(const Instrumentation& kind, const llvm::Module& module) {
  const bool module_asks = !kind.metadata.empty() && (module.getNamedMetadata(kind.metadata) ||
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
           return function.getName().starts_with(kind.runtime);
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
