// round_trip MODULE BEFORE AFTER: prints a module as it is, and as it comes back from its parts.
//
// Both are without what the format is known to leave out, but for the names of types.

#include <unistd.h>

#include <map>

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/TypeFinder.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/SourceMgr.h"
#include "server/worker/incremental/ir_codec/decoder.h"
#include "server/worker/incremental/ir_codec/encoder.h"

namespace kiln::ir_codec {
namespace {

void Print(llvm::Module& module, const char* path) {
  module.setModuleIdentifier("");
  module.setSourceFileName("");
  module.setModuleInlineAsm("");
  std::map<llvm::StringRef, llvm::Function*> intrinsics;
  for (llvm::Function& function : module) {
    if (function.isIntrinsic()) intrinsics[function.getName()] = &function;
    for (llvm::Argument& argument : function.args()) {
      if (!function.hasKernelCallingConv()) argument.setName("");
    }
    for (llvm::BasicBlock& block : function) {
      block.setName("");
      for (llvm::Instruction& instruction : block) instruction.setName("");
    }
  }
  // They are declared where they are first used.
  for (const auto& [name, function] : intrinsics) {
    function->removeFromParent();
    if (!function->use_empty()) module.getFunctionList().push_back(function);
  }
  std::error_code error;
  llvm::raw_fd_ostream(path, error) << module;
}

int RoundTrip(const char* input, const char* before, const char* after) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic error;
  const std::unique_ptr<llvm::Module> module = llvm::parseIRFile(input, error, context);
  if (module == nullptr) {
    error.print("round_trip", llvm::errs());
    return 2;
  }
  // test_debug_information.py is the oracle for that.
  llvm::StripDebugInfo(*module);
  llvm::TypeFinder types;
  types.run(*module, /*onlyNamed=*/false);
  for (llvm::StructType* type : types) {
    if (!type->hasName() && !type->isLiteral()) type->setName("unnamed");
  }
  std::vector<llvm::GlobalValue*> globals;
  for (llvm::GlobalValue& global : module->global_values()) {
    if (!global.hasName()) global.setName("unnamed");
    if (!isa<llvm::Function>(global) || !global.getName().starts_with("llvm."))
      globals.push_back(&global);
  }

  const Common common = FindCommon(*module);
  Encoder encoder(*module, common, [](const llvm::GlobalValue&) { return true; });
  llvm::LLVMContext other;
  llvm::Module copy("", other);
  Decoder decoder(copy, encoder.EncodePrelude());
  for (const llvm::GlobalValue* global : globals)
    decoder.Declare(encoder.EncodeDeclaration(*global), /*to_be_defined=*/true);
  for (const llvm::GlobalValue* global : globals) {
    if (global->isDeclaration()) continue;
    const Definition definition = encoder.EncodeDefinition(*global);
    if (const absl::Status refusal = encoder.Check(); !refusal.ok()) {
      llvm::errs() << refusal.ToString() << "\n";
      return 1;
    }
    decoder.Define(*copy.getNamedValue(global->getName()), definition.bytes);
  }
  Print(*module, before);
  Print(copy, after);
  _exit(0);
}

}  // namespace
}  // namespace kiln::ir_codec

int main(int argc, char** argv) {
  return argc == 4 ? kiln::ir_codec::RoundTrip(argv[1], argv[2], argv[3]) : 2;
}
