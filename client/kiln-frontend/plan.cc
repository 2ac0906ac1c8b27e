#include "client/kiln-frontend/plan.h"

#include "clang/Driver/ToolChain.h"
#include "clang/Frontend/ChainedDiagnosticConsumer.h"
#include "clang/Frontend/SerializedDiagnosticPrinter.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "client/kiln-frontend/observer.h"
#include "client/kiln-frontend/parent.h"
#include "client/support/targets.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Signals.h"
#include "llvm/TargetParser/Host.h"

namespace kiln::frontend {
namespace {

using llvm::StringRef;

// The program `clang` acts on these itself, outside its libraries, or its back end does.
constexpr const char* kProgramsVariables[] = {
    "CCC_OVERRIDE_OPTIONS",   "CC_LOG_DIAGNOSTICS",
    "CC_PRINT_HEADERS",       "CC_PRINT_HEADERS_FORMAT",
    "CC_PRINT_INTERNAL_STAT", "CC_PRINT_OPTIONS",
    "CC_PRINT_PROC_STAT",     "FORCE_CLANG_DIAGNOSTICS_CRASH",
    "LLVM_OVERRIDE_PRODUCER"};

[[noreturn]] void LeaveUnplanned(std::string reason) {
  StepAside({Local::Kind::kUnknownTarget, std::move(reason)});
}

// What the driver takes for its own path.
std::string DriverPath(Words words, const std::string& compiler) {
  bool is_canonical = true;
  for (const StringRef word : words) {
    if (word == "-canonical-prefixes" || word == "-no-canonical-prefixes")
      is_canonical = word == "-canonical-prefixes";
  }
  if (is_canonical) return compiler;
  const auto found = llvm::sys::findProgramByName(words[0]);
  return found && !llvm::sys::fs::exists(words[0]) ? *found : words[0];
}

// With these, the driver asks this machine or chance.
bool IsUnrepeatable(StringRef word) {
  return word.ends_with("=native") || word.contains("=native,") || word == "-cuid=random" ||
         word == "-fuse-cuid=random";
}

}  // namespace

bool Job::RunsBackEnd() const {
  namespace action = clang::frontend;
  const action::ActionKind kind = invocation->getFrontendOpts().ProgramAction;
  if (kind == action::EmitObj || kind == action::EmitAssembly) return true;
  // -save-temps writes the module once before any pass has run.
  return (kind == action::EmitBC || kind == action::EmitLLVM) &&
         !invocation->getCodeGenOpts().DisableLLVMPasses;
}

bool Job::IsOurs() const {
  return RunsBackEnd() && FindTarget(invocation->getTargetOpts().Triple) != nullptr;
}

std::vector<std::string> OutputsOf(const clang::driver::Command& command) {
  std::vector<std::string> outputs = command.getOutputFilenames();
  // The driver does not list the bundle of a HIP command's code objects.
  StringRef before;
  for (StringRef word : command.getArguments()) {
    if (outputs.empty() && (before == "-o" || word.consume_front("-output=")))
      outputs.emplace_back(word);
    before = word;
  }
  return outputs;
}

Plan::Plan(Words words, const std::string& compiler, clang::DiagnosticConsumer* consumer)
    : words_(words), name_(clang::driver::ToolChain::getTargetAndModeFromProgramName(words[0])) {
  namespace driver = clang::driver;
  // A prefix is valid only for a back end that is linked here, and clang has them all.
  if (!name_.TargetIsValid &&
      llvm::Triple(name_.TargetPrefix).getArch() != llvm::Triple::UnknownArch)
    LeaveUnplanned(OtherTarget().reason);
  if (driver::IsClangCL(driver::getDriverMode(words[0], words.drop_front())))
    LeaveUnplanned("other compiler");
  if (llvm::errorToBool(driver::expandResponseFiles(words_, /*ClangCLMode=*/false, storage_)))
    LeaveUnplanned("command failed");
  if (words_.size() > 1 && StringRef(words_[1]).starts_with("-cc1"))
    LeaveUnplanned(std::string("flag ") + words_[1]);
  // The driver makes a new file for it as it plans, and clang might then make another.
  if (llvm::is_contained(words_, StringRef("-gen-cdb-fragment-path")))
    LeaveUnplanned("flag -gen-cdb-fragment-path");
  for (const char* variable : kProgramsVariables) {
    if (consumer == nullptr && std::getenv(variable) != nullptr)
      LeaveUnplanned(std::string("variable ") + variable);
  }

  SetUpMessages(consumer);
  driver_ = std::make_unique<driver::Driver>(DriverPath(words_, compiler),
                                             llvm::sys::getDefaultTargetTriple(), *messages_);
  driver_->setTargetAndMode(name_);
  if (name_.DriverMode != nullptr) words_.insert(words_.begin() + 1, name_.DriverMode);
  if (name_.TargetIsValid)
    words_.insert(words_.begin() + 1, {"-target", name_.TargetPrefix.c_str()});
  // Only with one does the driver make jobs that can run in this process.
  static constexpr auto kNotYet = [](llvm::SmallVectorImpl<const char*>&) { return 1; };
  driver_->CC1Main = kNotYet;
  compilation_.reset(driver_->BuildCompilation(words_));

  for (const char* file : compilation_->getTempFiles()) llvm::sys::RemoveFileOnSignal(file);
  has_failed_ = compilation_->containsError() || messages_->hasErrorOccurred();
  // These include the flags of configuration files.
  const llvm::opt::InputArgList& arguments = compilation_->getInputArgs();
  for (const llvm::opt::Arg* argument : arguments) {
    if (IsUnrepeatable(argument->getAsString(arguments))) NoteUnrepeatable();
  }
}

void Plan::SetUpMessages(clang::DiagnosticConsumer* consumer) {
  message_options_ = clang::CreateAndPopulateDiagOpts(words_);
  clang::DiagnosticOptions& options = *message_options_;
  options.DiagnosticSuppressionMappingsFile.clear();
  const bool prints = consumer == nullptr;
  if (prints) {
    auto printer = std::make_unique<clang::TextDiagnosticPrinter>(llvm::errs(), options);
    printer->setPrefix(llvm::sys::path::stem(words_[0]).str());
    consumer = printer.release();
  }
  if (prints && !options.DiagnosticSerializationFile.empty()) {
    consumer = new clang::ChainedDiagnosticConsumer(
        std::unique_ptr<clang::DiagnosticConsumer>(consumer),
        clang::serialized_diags::create(options.DiagnosticSerializationFile, options,
                                        /*MergeChildRecords=*/true));
  }
  messages_ = std::make_unique<clang::DiagnosticsEngine>(clang::DiagnosticIDs::create(), options,
                                                         consumer, /*ShouldOwnClient=*/prints);
  clang::ProcessWarningOptions(*messages_, options, *llvm::vfs::getRealFileSystem(),
                               /*ReportDiags=*/false);
}

std::vector<Job> Plan::ParseJobs() {
  std::vector<Job> jobs;
  for (clang::driver::Command& command : compilation_->getJobs()) {
    const Words arguments = command.getArguments();
    command.InProcess = !arguments.empty() && StringRef(arguments[0]) == "-cc1";
    if (!command.InProcess) continue;
    // cc1 would replace it by the file's words, even where it is a flag's value.
    if (llvm::any_of(arguments, [](StringRef word) { return word.starts_with('@'); }))
      LeaveUnplanned("argument that starts with @");
    Job& job = jobs.emplace_back(&command, std::make_shared<clang::CompilerInvocation>(),
                                 std::make_unique<clang::TextDiagnosticBuffer>());
    clang::DiagnosticOptions options;
    clang::DiagnosticsEngine messages(clang::DiagnosticIDs::create(), options, job.said.get(),
                                      /*ShouldOwnClient=*/false);
    if (!clang::CompilerInvocation::CreateFromArgs(*job.invocation, arguments, messages,
                                                   command.getExecutable())) {
      const bool says_why = job.said->err_begin() != job.said->err_end();
      StepAside({Local::Kind::kNoCompile, "command failed",
                 says_why ? job.said->err_begin()->second : ""});
    }
  }
  return jobs;
}

bool Plan::IsTemporary(StringRef path) const {
  return llvm::is_contained(compilation_->getTempFiles(), path);
}

void Plan::CleanUp() {
  compilation_.reset();
  driver_.reset();
  messages_->getClient()->finish();
  messages_.reset();
}

}  // namespace kiln::frontend
