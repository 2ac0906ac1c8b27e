#include "server/worker/targets/llvm_options.h"

#include "llvm/Support/CommandLine.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

// Each target adds its own.
constexpr const char* kForAllTargets[] = {"align-all-functions",
                                          "disable-licm-promotion",
                                          "disable-lsr",
                                          "disable-machine-licm",
                                          "disable-machine-sink",
                                          "enable-dfa-jump-thread",
                                          "enable-gvn-hoist",
                                          "enable-gvn-sink",
                                          "enable-machine-outliner",
                                          "enable-matrix",
                                          "enable-misched",
                                          "enable-noalias-to-md-conversion",
                                          "enable-post-misched",
                                          "force-vector-interleave",
                                          "force-vector-width",
                                          "generate-arange-section",
                                          "generate-type-units",
                                          "greedy-regclass-priority-trumps-globalness",
                                          "greedy-reverse-local-assignment",
                                          "import-instr-limit",
                                          "inline-threshold",
                                          "inlinehint-threshold",
                                          "lsr-drop-solution",
                                          "min-jump-table-entries",
                                          "pragma-unroll-threshold",
                                          "prefer-predicate-over-epilogue",
                                          "scalable-vectorization",
                                          "slp-threshold",
                                          "unroll-allow-partial",
                                          "unroll-count",
                                          "unroll-full-max-count",
                                          "unroll-max-count",
                                          "unroll-partial-threshold",
                                          "unroll-runtime",
                                          "unroll-threshold",
                                          "vectorize-loops",
                                          "vectorize-slp"};

// As LLVM's own parser would, but that can also read response files and exit.
bool Set(llvm::StringRef name, llvm::StringRef value) {
  llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name);
  return option != nullptr && !option->addOccurrence(0, name, value);
}

}  // namespace

std::vector<std::string> AllowedLlvmOptions() {
  std::vector<std::string> names(std::begin(kForAllTargets), std::end(kForAllTargets));
  for (const TargetInfo* info : TargetInfo::All())
    llvm::append_range(names, info->facts.llvm_options);
  llvm::sort(names);
  return names;
}

absl::Status ApplyLlvmOptions(const v1::CodegenOptions& options) {
  for (const llvm::StringRef option : options.llvm_options()) {
    const auto [name, value] = option.ltrim('-').split('=');
    if (!llvm::is_contained(AllowedLlvmOptions(), name)) {
      return WrongRequest(
          "the LLVM option '{0}' is not allowed; `kiln targets` lists those that are", option);
    }
    if (!Set(name, value)) {
      return WrongRequest("'{0}' is not a value of the LLVM option -{1}; see `opt --help-hidden`",
                          value, name);
    }
  }
  return absl::OkStatus();
}

bool IsLlvmOptionOn(llvm::StringRef name) {
  return *static_cast<llvm::cl::opt<bool>*>(llvm::cl::getRegisteredOptions().lookup(name));
}

void SetLlvmOption(llvm::StringRef name, llvm::StringRef value) {
  if (!Set(name, value)) llvm::reportFatalInternalError("cannot set the LLVM option " + name);
}

void ResetLlvmOption(llvm::StringRef name) { llvm::cl::getRegisteredOptions().at(name)->reset(); }

}  // namespace kiln
