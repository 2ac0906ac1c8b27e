#include "server/worker/compile/parse.h"

#include "llvm/AsmParser/LLParser.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/AutoUpgrade.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Verifier.h"
#include "llvm/LTO/LTOBackend.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/SourceMgr.h"
#include "proto/common/text.h"
#include "server/worker/compile/text_positions.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/targets/target.h"

namespace kiln {
namespace {

using ModulePtr = std::unique_ptr<llvm::Module>;

std::string ReadableVersions() {
  return llvm::formatv("Kiln reads IR from LLVM 14 to {0}", LLVM_VERSION_MAJOR);
}

bool IsSplitUnit(llvm::MemoryBufferRef buffer) {
  const auto modules = llvm::expectedToOptional(llvm::getBitcodeModuleList(buffer));
  return modules && modules->size() > 1;
}

absl::StatusOr<ModulePtr> ParseBitcode(const v1::Input& input, bool is_thin_lto,
                                       llvm::LLVMContext& context,
                                       const llvm::DataLayoutCallbackFuncTy& layout) {
  const llvm::MemoryBufferRef buffer(input.data(), input.name());
  const llvm::ParserCallbacks callbacks(layout);
  auto module = [&]() -> llvm::Expected<ModulePtr> {
    if (input.role() == v1::Input::LIBRARY) {
      return llvm::getLazyBitcodeModule(buffer, context, /*ShouldLazyLoadMetadata=*/false,
                                        /*IsImporting=*/false, callbacks);
    }
    if (!is_thin_lto) return llvm::parseBitcodeFile(buffer, context, callbacks);
    // The linker has compiled the other half of a split unit.
    auto half = llvm::lto::findThinLTOModule(buffer);
    return half ? half->parseModule(context, callbacks) : half.takeError();
  }();
  if (!module && !is_thin_lto && IsSplitUnit(buffer)) {
    llvm::consumeError(module.takeError());
    return Rejected(
        "'{0}' is a split LTO unit, whose two modules only a linker can join; link it through "
        "kiln-dtlto, or build it without -flto",
        input.name());
  }
  if (module) return std::move(*module);
  return Rejected(
      "cannot read the bitcode in '{0}': {1}; the file is truncated, damaged or too new ({2}), so "
      "write it again",
      input.name(), llvm::toString(module.takeError()), ReadableVersions());
}

absl::StatusOr<ModulePtr> ParseText(const v1::Input& input, llvm::LLVMContext& context,
                                    const llvm::DataLayoutCallbackFuncTy& layout,
                                    Diagnostics& diagnostics, llvm::AsmParserContext* positions) {
  llvm::StringRef text = input.data();
  if (llvm::hasUTF16ByteOrderMark({text.data(), text.size()})) {
    return Rejected("'{0}' is UTF-16, but IR text is UTF-8; save it as UTF-8", input.name());
  }
  if (text.starts_with("__CLANG_OFFLOAD_BUNDLE__")) {
    return Rejected(
        "'{0}' is an offload bundle; give clang --no-gpu-bundle-output, or take one GPU's module "
        "out with clang-offload-bundler",
        input.name());
  }
  if (llvm::identify_magic(text) != llvm::file_magic::unknown && text.contains('\0')) {
    return Rejected(
        "'{0}' is a binary file but not LLVM bitcode; pass what `clang -emit-llvm` writes",
        input.name());
  }
  text = WithoutByteOrderMark(text);

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, input.name()), {});
  auto module = std::make_unique<llvm::Module>(input.name(), context);
  llvm::SMDiagnostic error;
  if (llvm::LLParser(text, sources, error, module.get(), nullptr, context, nullptr, positions)
          .Run(/*UpgradeDebugInfo=*/false, layout)) {
    diagnostics.AddSyntaxError(error,
                               "; " + ReadableVersions() + ", as `clang -emit-llvm` writes it");
    return RejectedAsReported();
  }
  return module;
}

}  // namespace

absl::StatusOr<ParsedModule> ParseModule(const v1::Input& input, const std::string& default_triple,
                                         llvm::LLVMContext& context, Diagnostics& diagnostics,
                                         const ParseOptions& options) {
  ParsedModule parsed;
  const llvm::DataLayoutCallbackFuncTy layout = [&](llvm::StringRef named, llvm::StringRef stated) {
    const llvm::Triple triple = ReadTriple(named.empty() ? default_triple : named).triple;
    if (!IsSupported(triple)) return std::optional<std::string>();
    // The bitcode reader has already upgraded the layout, even an empty one.
    if (!stated.empty() && stated != llvm::UpgradeDataLayoutString("", named)) {
      parsed.stated_layout = llvm::UpgradeDataLayoutString(stated, triple.str());
    }
    return std::optional(triple.computeDataLayout());
  };
  if (llvm::identify_magic(input.data()) == llvm::file_magic::bitcode) {
    if (options.positions != nullptr) {
      return WrongRequest(
          "'{0}' is bitcode, which has no lines; send text, or do not ask for text positions",
          input.name());
    }
    ASSIGN_OR_RETURN(parsed.module, ParseBitcode(input, options.is_thin_lto, context, layout));
  } else {
    ASSIGN_OR_RETURN(parsed.module,
                     ParseText(input, context, layout, diagnostics, options.positions));
  }
  parsed.names_its_source = parsed.module->getSourceFileName() != input.name();
  return parsed;
}

absl::Status CheckLayout(const ParsedModule& parsed, const llvm::DataLayout& expected) {
  if (parsed.stated_layout.empty()) return absl::OkStatus();
  const auto stated = llvm::expectedToOptional(llvm::DataLayout::parse(parsed.stated_layout));
  if (stated == expected) return absl::OkStatus();
  return Rejected(
      "'{0}' has the data layout \"{1}\", but its target's is \"{2}\"; rebuild it for that target",
      parsed.module->getName(), parsed.stated_layout, expected.getStringRepresentation());
}

absl::Status VerifyInput(llvm::Module& module, Diagnostics& diagnostics,
                         const llvm::AsmParserContext* positions) {
  if (llvm::getDebugMetadataVersionFromModule(module) != llvm::DEBUG_METADATA_VERSION &&
      llvm::StripDebugInfo(module)) {
    diagnostics.Add(
        v1::Diagnostic::WARNING,
        "ignoring debug information without the module flag \"Debug Info Version\" = 3");
  }
  std::string report;
  llvm::raw_string_ostream stream(report);
  bool broken_debug_info = false;
  if (llvm::verifyModule(module, &stream, &broken_debug_info)) {
    v1::Diagnostic& error = diagnostics.Add(v1::Diagnostic::ERROR, "invalid IR: " + report);
    const auto broken = llvm::find_if(module, [](const llvm::Function& function) {
      return !function.isDeclaration() && llvm::verifyFunction(function);
    });
    if (broken != module.end()) {
      error.set_function(ToUtf8(broken->getName()));
      if (positions != nullptr) LocateVerifierError(*broken, *positions, error);
    }
  } else if (broken_debug_info) {
    llvm::StripDebugInfo(module);
    diagnostics.Add(v1::Diagnostic::WARNING, "ignoring invalid debug information: " + report);
  }
  return diagnostics.Check();
}

}  // namespace kiln
