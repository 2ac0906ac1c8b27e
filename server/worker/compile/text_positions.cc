#include "server/worker/compile/text_positions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ModuleSlotTracker.h"
#include "llvm/IR/Verifier.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

// What the parser made in place of an old intrinsic has no position of its own.
llvm::FileLoc StartOr(const std::optional<llvm::FileLocRange>& range, llvm::FileLoc fallback) {
  return range ? range->Start : fallback;
}

// The verifier prints a complaint, and then the instructions that it concerns, indented. Where
// there are two, the use that is at fault follows its definition. Returns the report from there on.
llvm::StringRef FromFirstCulprit(llvm::StringRef report) {
  llvm::StringRef culprit;
  for (const llvm::StringRef line : llvm::split(report, '\n')) {
    if (!line.starts_with("  ") && !culprit.empty()) break;
    // The later lines of a switch or an invoke are indented further.
    if (line.starts_with("  ") && !line.starts_with("   ") && !line.starts_with("  ]"))
      culprit = report.substr(line.data() - report.data());
  }
  return culprit;
}

}  // namespace

void AttachTextPositions(llvm::Module& module, const llvm::AsmParserContext& positions) {
  llvm::StripDebugInfo(module);
  module.setModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  llvm::DIBuilder builder(module);
  llvm::DIFile* file = builder.createFile(module.getName(), /*Directory=*/"");
  builder.createCompileUnit(llvm::DISourceLanguageName(llvm::dwarf::DW_LANG_C), file, "Kiln",
                            /*isOptimized=*/true, /*Flags=*/"", /*RV=*/0, /*SplitName=*/"",
                            llvm::DICompileUnit::LineTablesOnly);
  llvm::DISubroutineType* type = builder.createSubroutineType(builder.getOrCreateTypeArray({}));
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    llvm::FileLoc at = StartOr(positions.getFunctionLocation(&function), {});
    llvm::DISubprogram* scope = builder.createFunction(
        file, function.getName(), /*LinkageName=*/"", file, at.Line + 1, type, at.Line + 1,
        llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition);
    function.setSubprogram(scope);
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      at = StartOr(positions.getInstructionLocation(&instruction), at);
      instruction.setDebugLoc(
          llvm::DILocation::get(module.getContext(), at.Line + 1, at.Col + 1, scope));
    }
  }
  builder.finalize();
}

void LocateVerifierError(llvm::Function& function, const llvm::AsmParserContext& positions,
                         v1::Diagnostic& error) {
  // With a node of its own, each instruction prints as no other does.
  llvm::LLVMContext& context = function.getContext();
  for (llvm::Instruction& instruction : llvm::instructions(function))
    instruction.setMetadata("kiln.mark", llvm::MDNode::getDistinct(context, {}));
  std::string report;
  llvm::raw_string_ostream report_stream(report);
  llvm::verifyFunction(function, &report_stream);
  const llvm::StringRef culprit = FromFirstCulprit(report);

  llvm::FileLoc at = StartOr(positions.getFunctionLocation(&function), {});
  llvm::ModuleSlotTracker slots(function.getParent());
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    instruction.print(stream, slots);
    if (!culprit.starts_with(text + '\n')) continue;
    at = StartOr(positions.getInstructionLocation(&instruction), at);
    break;
  }
  error.set_file(ToUtf8(function.getParent()->getName()));
  error.set_line(at.Line + 1);
  error.set_column(at.Col + 1);
}

}  // namespace kiln
