#include "client/kiln-frontend/cc1.h"

#include "clang/CodeGen/BackendUtil.h"
#include "clang/CodeGen/CodeGenAction.h"
#include "clang/CodeGen/ObjectFilePCHContainerWriter.h"
#include "clang/Frontend/FrontendActions.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Serialization/ObjectFilePCHContainerReader.h"
#include "client/kiln-frontend/observer.h"
#include "client/kiln-frontend/parent.h"
#include "client/kiln-frontend/snapshots/runner.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Timer.h"

namespace kiln::frontend {
namespace {

const Cc1Options* running = nullptr;

// Watches for `#pragma GCC dependency`, which has no callback of its own.
class PragmaWatch final : public clang::PPCallbacks {
 public:
  explicit PragmaWatch(clang::Preprocessor& preprocessor) : preprocessor_(preprocessor) {}

  void PragmaDirective(clang::SourceLocation, clang::PragmaIntroducerKind kind) override {
    // That kind comes as tokens, and the others as text.
    if (kind == clang::PIK___pragma) return NoteDependenceOnTimes();
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): there is no other subclass.
    auto& current = static_cast<clang::Lexer&>(*preprocessor_.getCurrentLexer());
    clang::Lexer ahead(clang::SourceLocation(), preprocessor_.getLangOpts(),
                       current.getBuffer().begin(), current.getBufferLocation(),
                       current.getBuffer().end());
    clang::Token word{};
    for (int i = 0; i < 2; ++i) ahead.LexFromRawLexer(word);
    if (word.is(clang::tok::raw_identifier) &&
        (word.needsCleaning() || word.getRawIdentifier() == "dependency"))
      NoteDependenceOnTimes();
  }

 private:
  clang::Preprocessor& preprocessor_;
};

template <typename Base>
struct Action final : Base {
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& clang,
                                                        llvm::StringRef file) override {
    if (running->runner != nullptr) running->runner->BeforeParsing();
    return Base::CreateASTConsumer(clang, file);
  }

  void ExecuteAction() override {
    if (clang::CompilerInstance& clang = this->getCompilerInstance(); clang.hasPreprocessor())
      clang.getPreprocessor().addPPCallbacks(
          std::make_unique<PragmaWatch>(clang.getPreprocessor()));
    Base::ExecuteAction();
    if (running->runner != nullptr) running->runner->BeforeOutputs();
    if (running->before_outputs) running->before_outputs();
  }
};

std::unique_ptr<clang::FrontendAction> ActionFor(clang::frontend::ActionKind kind) {
  switch (kind) {
    case clang::frontend::EmitAssembly:
      return std::make_unique<Action<clang::EmitAssemblyAction>>();
    case clang::frontend::EmitBC:
      return std::make_unique<Action<clang::EmitBCAction>>();
    case clang::frontend::EmitLLVM:
      return std::make_unique<Action<clang::EmitLLVMAction>>();
    case clang::frontend::PrintPreprocessedInput:
      return std::make_unique<Action<clang::PrintPreprocessedAction>>();
    case clang::frontend::GenerateModuleInterface:
      return std::make_unique<clang::GenerateModuleInterfaceAction>();
    default:
      return std::make_unique<Action<clang::EmitObjAction>>();
  }
}

// clang has options that are not linked here, such as Polly's, and will say so if it has not.
void ApplyLlvmOptions(const std::vector<std::string>& options) {
  if (options.empty()) return;
  std::vector<const char*> words = {""};
  std::string typed;
  for (const std::string& option : options) {
    words.push_back(option.c_str());
    if (!llvm::cl::getRegisteredOptions().contains(
            llvm::StringRef(option).ltrim('-').split('=').first))
      typed += " -mllvm " + option;
  }
  std::string complaint;
  llvm::raw_string_ostream stream(complaint);
  if (!llvm::cl::ParseCommandLineOptions(static_cast<int>(words.size()), words.data(), "", &stream))
    StepAside(typed.empty() ? NoCompile("command failed") : Unsupported("flag" + typed));
}

}  // namespace

// The linker sends clang's calls of emitBackendOutput to the second.
decltype(clang::emitBackendOutput) EmitWithClang asm("__real_" KILN_EMIT_BACKEND_OUTPUT);
decltype(clang::emitBackendOutput) Emit asm("__wrap_" KILN_EMIT_BACKEND_OUTPUT);

void Emit(clang::CompilerInstance& clang, clang::CodeGenOptions& options, llvm::StringRef layout,
          llvm::Module* module, clang::BackendAction action,
          llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> files,
          std::unique_ptr<llvm::raw_pwrite_stream> output, clang::BackendConsumer* consumer) {
  // With other options, it is wrapping a precompiled header in an object.
  if (&options == &clang.getCodeGenOpts()) {
    if (Runner* runner = running->runner) {
      runner->BeforeBackEnd(*module);
      if (running->consumer == nullptr) output = runner->OpenOutput();
    }
    if (running->back_end(*module, *output)) return;
  }
  EmitWithClang(clang, options, layout, module, action, std::move(files), std::move(output),
                consumer);
}

bool RunCc1(Job& job, const Cc1Options& options) {
  running = &options;
  auto containers = std::make_shared<clang::PCHContainerOperations>();
  containers->registerWriter(std::make_unique<clang::ObjectFilePCHContainerWriter>());
  containers->registerReader(std::make_unique<clang::ObjectFilePCHContainerReader>());
  auto clang = std::make_unique<clang::CompilerInstance>(job.invocation, std::move(containers));
  clang->createVirtualFileSystem(llvm::vfs::getRealFileSystem(), job.said.get());
  clang->createDiagnostics(options.consumer, /*ShouldOwnClient=*/options.consumer == nullptr);
  job.said->FlushDiagnostics(clang->getDiagnostics());
  if (options.consumer != nullptr) {
    clang->setOutputStream(std::make_unique<llvm::raw_null_ostream>());
  } else {
    ApplyLlvmOptions(clang->getFrontendOpts().LLVMArgs);
  }

  if (options.runner != nullptr) options.runner->BeforeAction(*clang, options.consumer == nullptr);
  // To free the tree takes time, and the process will soon end.
  clang->getCodeGenOpts().ClearASTBeforeBackend = false;

  std::unique_ptr<clang::FrontendAction> action = ActionFor(clang->getFrontendOpts().ProgramAction);
  const bool succeeded =
      !clang->getDiagnostics().hasErrorOccurred() && clang->ExecuteAction(*action);
  llvm::TimerGroup::printAll(llvm::errs());
  llvm::outs().flush();
  running = nullptr;
  llvm::BuryPointer(std::move(action));
  llvm::BuryPointer(std::move(clang));
  return succeeded;
}

}  // namespace kiln::frontend

// clang's back end calls this. Polly does nothing unless its options are given.
llvm::PassPluginLibraryInfo
getPollyPluginInfo() {  // NOLINT(readability-identifier-naming,misc-use-internal-linkage)
  return {LLVM_PLUGIN_API_VERSION, "", "", [](llvm::PassBuilder&) {}};
}
