#include "server/worker/compile/emit.h"

#include <sys/mman.h>

#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "proto/common/file_io.h"

namespace kiln {
namespace {

class BackEnd final : public llvm::legacy::PassManager {
 public:
  explicit BackEnd(OnPass on_pass) : on_pass_(std::move(on_pass)) {}

  void add(llvm::Pass* pass) override {
    if (llvm::Pass* earlier = on_pass_ ? on_pass_(*pass) : nullptr) PassManager::add(earlier);
    PassManager::add(pass);
  }

 private:
  OnPass on_pass_;
};

}  // namespace

void EmitBitcode(const llvm::Module& module, llvm::raw_ostream& output) {
  llvm::SmallVector<char, 0> bytes;
  llvm::BitcodeWriter writer(bytes);
  // The order of uses can change the code, so keep it for whoever compiles this next.
  writer.writeModule(module, /*ShouldPreserveUseListOrder=*/true);
  // To list the symbols of module-level assembly, LLVM assembles it without the target's features,
  // and fails on valid code. The table is optional: a linker builds it when it is missing.
  if (module.getModuleInlineAsm().empty()) writer.writeSymtab();
  writer.writeStrtab();
  output.write(bytes.data(), bytes.size());
}

StackUsageCapture::StackUsageCapture()
    : standard_output_(dup(STDOUT_FILENO)), captured_(memfd_create("stack usage", 0)) {
  if (!standard_output_ || dup2(captured_.get(), STDOUT_FILENO) < 0)
    llvm::reportFatalInternalError("cannot capture the stack usage");
}

std::string StackUsageCapture::Finish() {
  dup2(standard_output_.get(), STDOUT_FILENO);
  lseek(captured_.get(), 0, SEEK_SET);
  absl::StatusOr<std::string> text = ReadToEnd(captured_.get(), "the stack usage", INT_MAX);
  if (!text.ok()) llvm::reportFatalInternalError(text.status().ToString().c_str());
  return *std::move(text);
}

std::unique_ptr<llvm::legacy::PassManager> CreateBackEnd(llvm::TargetMachine& machine,
                                                         llvm::CodeGenFileType type,
                                                         llvm::raw_pwrite_stream& output,
                                                         llvm::raw_pwrite_stream* dwo,
                                                         const OnPass& on_pass) {
  const llvm::Triple& triple = machine.getTargetTriple();
  const llvm::TargetOptions& options = machine.Options;
  auto passes = std::make_unique<BackEnd>(on_pass);
  passes->add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes->add(
      new llvm::TargetLibraryInfoWrapperPass(llvm::TargetLibraryInfoImpl(triple, options.VecLib)));
  passes->add(new llvm::RuntimeLibraryInfoWrapper(triple, options.ExceptionModel,
                                                  options.FloatABIType, options.EABIVersion,
                                                  options.MCOptions.ABIName, options.VecLib));
  if (machine.addPassesToEmitFile(*passes, output, dwo, type, /*DisableVerify=*/true)) {
    llvm::reportFatalInternalError("the target has no back end for this output");
  }
  return passes;
}

}  // namespace kiln
