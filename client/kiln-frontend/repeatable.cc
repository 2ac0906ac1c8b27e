#include "client/kiln-frontend/repeatable.h"

#include "clang/Options/Options.h"
#include "client/driver/answers.h"
#include "client/kiln-frontend/local_flags.h"
#include "client/kiln-frontend/observer.h"
#include "client/kiln-frontend/request.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

namespace kiln::frontend {
namespace {

using llvm::StringRef;

// What the tools for offloading read of the environment.
constexpr const char* kToolsVariables[] = {"COMPRESSED_BUNDLE_FORMAT_VERSION",
                                           "LLD_REPRODUCE",
                                           "LLD_VERSION",
                                           "OFFLOAD_BUNDLER_COMPRESS",
                                           "OFFLOAD_BUNDLER_COMPRESSION_LEVEL",
                                           "OFFLOAD_BUNDLER_IGNORE_ENV_VAR",
                                           "OFFLOAD_BUNDLER_VERBOSE"};

bool DependsOnFolder(const Job& job, Words words, const std::string& mapped_folder) {
  const clang::CodeGenOptions& code = job.invocation->getCodeGenOpts();
  const std::string folder = [] {
    const Unobserved unobserved;
    return cc::WorkingFolder();
  }();
  // Instrumentation names files, and sometimes by a hash.
  if (job.RunsBackEnd() && WhyNotCarried(*job.invocation, words)) return true;
  // These hold the folder's name in a spelling of their own.
  const bool records_command = !code.DwarfDebugFlags.empty() || !code.RecordCommandLine.empty();
  if ((records_command && !mapped_folder.empty()) ||
      job.invocation->getDiagnosticOpts().getFormat() == clang::DiagnosticOptions::SARIF)
    return true;
  for (const StringRef word : job.command->getArguments()) {
    const StringRef name = word.split('=').first;
    const bool is_harmless = name.ends_with("-compilation-dir") || name.ends_with("-prefix-map") ||
                             name == "-object-file-name";
    // HIP's id for a source is a hash of the command.
    if ((!is_harmless && word.contains(folder)) || (name == "-cuid" && !mapped_folder.empty()))
      return true;
  }
  if (code.getDebugInfo() == llvm::codegenoptions::NoDebugInfo) return false;
  const auto is_for_folder = [&](const auto& map) { return map.first == mapped_folder; };
  const bool is_mapped =
      !code.DebugPrefixMap.empty() && llvm::all_of(code.DebugPrefixMap, is_for_folder);
  return code.DebugCompilationDir.empty() || (code.DebugCompilationDir == folder && !is_mapped);
}

// A macro can make any directive of its arguments.
bool MayIncludeFile(StringRef assembly) {
  const llvm::Regex made_directive(R"((^|[;:])[ \t]*[^ \t;:#"]*\\[^ \t;:]*[ \t]+["\\])",
                                   llvm::Regex::Newline);
  return IncludesFile(assembly) || (assembly.contains('\\') && made_directive.match(assembly));
}

}  // namespace

bool IsRepeatable(const Job& job) {
  const clang::CompilerInvocation& invocation = *job.invocation;
  const clang::FrontendOptions& front = invocation.getFrontendOpts();
  // A module is built in a cache that other compiles share, and holds times.
  const bool builds_modules = !invocation.getHeaderSearchOpts().ModuleCachePath.empty() ||
                              !front.ModuleOutputPath.empty() ||
                              front.ProgramAction == clang::frontend::GenerateModuleInterface;
  // The embedded command has the terminal's settings in it.
  return !builds_modules && invocation.getHeaderSearchOpts().ModuleFormat == "raw" &&
         invocation.getCodeGenOpts().getEmbedBitcode() == clang::CodeGenOptions::Embed_Off;
}

void NotePlan(Plan& plan, llvm::ArrayRef<Job> jobs, const std::string& mapped_folder) {
  namespace options = clang::options;
  const llvm::opt::DerivedArgList& arguments = plan.compilation().getArgs();
  // A linker looks for files of its own.
  if (plan.driver().getFinalPhase(arguments) == clang::driver::phases::Link ||
      arguments.hasArgNoClaim(options::OPT_Xoffload_linker))
    NoteUnrepeatable();
  for (const Job& job : jobs) {
    if (!IsRepeatable(job)) NoteUnrepeatable();
    if (DependsOnFolder(job, plan.words(), mapped_folder)) NoteDependenceOnFolder();
  }
}

void NoteEndOf(Plan& plan, const clang::driver::Command& command) {
  if (!command.InProcess) {
    // Only clang's own tools are known to read nothing but their inputs.
    const std::string& tools = plan.driver().Dir;
    if (llvm::sys::path::parent_path(command.getExecutable()) != tools) NoteUnrepeatable();
    NoteProgram(command.getExecutable());
    for (const char* helper : {"/ld.lld", "/clang-offload-bundler", "/llvm-objcopy"})
      NoteProgram(tools + helper);
    for (const char* variable : kToolsVariables) NoteVariable(variable);

    const bool assembles = llvm::is_contained(command.getArguments(), StringRef("-cc1as"));
    if (assembles) NoteDependenceOnFolder();
    for (const clang::driver::InputInfo& input : command.getInputInfos()) {
      if (!input.isFilename()) continue;
      // To read it is to record it.
      const auto file = llvm::MemoryBuffer::getFile(input.getFilename());
      if (!file || (assembles && MayIncludeFile((*file)->getBuffer()))) NoteUnrepeatable();
    }
    // Its side files are not among the outputs that the driver knows.
    for (const StringRef word : command.getArguments()) {
      if (word == "-split-dwarf-output" || word.contains("-save-temps") ||
          word.contains("dwo_dir") || word.contains("opt-remarks-filename") ||
          word.contains("stack-usage"))
        NoteUnrepeatable();
    }
  }
  const std::vector<std::string> outputs = OutputsOf(command);
  if (outputs.empty()) NoteUnrepeatable();
  // The assembler and the bundler open their output, where the others rename a new file.
  const bool in_place = llvm::any_of(command.getArguments(), [](StringRef word) {
    return word == "-cc1as" || word == "-fno-temp-file" || word.starts_with("-output=");
  });
  for (const std::string& output : outputs) NoteOutput(output, in_place);
}

}  // namespace kiln::frontend
