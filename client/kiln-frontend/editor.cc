#include "client/kiln-frontend/editor.h"

#include <fcntl.h>
#include <seccomp.h>

#include "clang/Basic/DiagnosticDriver.h"
#include "clang/Basic/FileManager.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "clang/Serialization/ASTReader.h"
#include "clang/Serialization/PCHContainerOperations.h"
#include "client/kiln-frontend/cc1.h"
#include "client/kiln-frontend/local_flags.h"
#include "client/kiln-frontend/parent.h"
#include "client/kiln-frontend/request.h"
#include "client/kiln-frontend/snapshots/holder.h"
#include "client/kiln-frontend/snapshots/supervisor.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Signals.h"
#include "proto/common/text.h"

namespace kiln::frontend {
namespace {

constexpr unsigned kAboutOneFlag[] = {
    clang::diag::err_drv_unknown_argument, clang::diag::err_drv_unknown_argument_with_suggestion,
    clang::diag::err_drv_unsupported_opt, clang::diag::err_drv_unsupported_opt_for_target,
    clang::diag::err_drv_unsupported_opt_with_suggestion};

// An error in a header is placed on the line of the source that includes it.
class ErrorCollector final : public clang::DiagnosticConsumer {
 public:
  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic& info) override {
    DiagnosticConsumer::HandleDiagnostic(level, info);
    if (level < clang::DiagnosticsEngine::Error) return;
    llvm::SmallString<256> text;
    info.FormatDiagnostic(text);
    std::string message(text);
    if (llvm::is_contained(kAboutOneFlag, info.getID()) &&
        info.getArgKind(0) == clang::DiagnosticsEngine::ak_std_string)
      refused.push_back(info.getArgStdStr(0));
    v1::Diagnostic& error = *errors.add_errors();
    if (info.getLocation().isValid()) {
      const clang::SourceManager& sources = info.getSourceManager();
      clang::PresumedLoc at = sources.getPresumedLoc(sources.getFileLoc(info.getLocation()), false);
      if (at.isValid() && at.getFileID() == sources.getMainFileID()) {
        error.set_column(at.getColumn());
      } else if (at.isValid()) {
        message = llvm::formatv("{0}:{1}:{2}: error: {3}", at.getFilename(), at.getLine(),
                                at.getColumn(), text);
      }
      while (at.isValid() && at.getFileID() != sources.getMainFileID())
        at = sources.getPresumedLoc(at.getIncludeLoc(), false);
      if (at.isValid()) error.set_line(at.getLine());
    }
    error.set_message(ToUtf8(message));
  }

  cc::Event::Errors errors;
  // The flags that the driver does not take.
  std::vector<std::string> refused;
};

bool ForbidChanges() {
  constexpr int kChanges[] = {
      SCMP_SYS(creat),    SCMP_SYS(truncate),  SCMP_SYS(unlink),    SCMP_SYS(unlinkat),
      SCMP_SYS(rename),   SCMP_SYS(renameat),  SCMP_SYS(renameat2), SCMP_SYS(mkdir),
      SCMP_SYS(mkdirat),  SCMP_SYS(rmdir),     SCMP_SYS(link),      SCMP_SYS(linkat),
      SCMP_SYS(symlink),  SCMP_SYS(symlinkat), SCMP_SYS(chmod),     SCMP_SYS(fchmod),
      SCMP_SYS(fchmodat), SCMP_SYS(utimensat), SCMP_SYS(openat2),   SCMP_SYS(execve),
      SCMP_SYS(execveat), SCMP_SYS(socket)};
  const uint32_t refuse = SCMP_ACT_ERRNO(EROFS);
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                                 seccomp_release);
  int error = filter ? 0 : -1;
  for (const int call : kChanges) error |= seccomp_rule_add(filter.get(), refuse, call, 0);
  for (const scmp_datum_t flag : {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC}) {
    error |= seccomp_rule_add(filter.get(), refuse, SCMP_SYS(open), 1,
                              scmp_arg_cmp{1, SCMP_CMP_MASKED_EQ, flag, flag});
    error |= seccomp_rule_add(filter.get(), refuse, SCMP_SYS(openat), 1,
                              scmp_arg_cmp{2, SCMP_CMP_MASKED_EQ, flag, flag});
  }
  // Older kernels otherwise slow every filtered process with a speculation barrier.
  if (error == 0) seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_SSB, 1);
  return error == 0 && seccomp_load(filter.get()) == 0;
}

// A precompiled header may be unbuilt, stale or another compiler's, and knows no unsaved text. So
// its own header is included in its place.
void IncludeHeaderOfPch(clang::PreprocessorOptions& options) {
  const std::string pch = std::exchange(options.ImplicitPCHInclude, "");
  if (pch.empty()) return;
  std::string header = llvm::StringRef(pch).rsplit('.').first.str();
  if (!llvm::sys::fs::is_regular_file(header)) {
    clang::FileManager files({});
    clang::DiagnosticOptions quiet;
    clang::DiagnosticsEngine messages(clang::DiagnosticIDs::create(), quiet,
                                      new clang::IgnoringDiagConsumer);
    header = clang::ASTReader::getOriginalSourceFile(pch, files, clang::RawPCHContainerReader(),
                                                     messages);
  }
  const auto is_it = [&](const std::string& included) {
    return llvm::sys::fs::equivalent(included, header);
  };
  if (!header.empty() && llvm::none_of(options.Includes, is_it))
    options.Includes.insert(options.Includes.begin(), header);
}

// The driver stops at unknown flags before it looks at the others, so this takes two rounds.
std::vector<const char*> WithoutRefusedFlags(const cc::Start& start, Words all) {
  std::vector<const char*> words(all.begin(), all.end());
  for (int round = 0; round < 2; ++round) {
    ErrorCollector collector;
    const Plan plan(words, start.compiler(), &collector);
    if (collector.refused.empty()) break;
    std::erase_if(words, [&](llvm::StringRef word) {
      return llvm::any_of(collector.refused, [&](llvm::StringRef flag) {
        return word == flag || (flag.ends_with('=') && word.starts_with(flag));
      });
    });
  }
  return words;
}

// Takes out what asks for a file, or would rename one in the line tables.
void PointAtBuffers(const cc::Start::Editor& editor, clang::CompilerInvocation& invocation) {
  clang::FrontendOptions& front = invocation.getFrontendOpts();
  // With the editor's own path, every position names the file as the editor does.
  front.Inputs = {clang::FrontendInputFile(editor.source(), front.Inputs[0].getKind())};
  front.ProgramAction = clang::frontend::EmitObj;
  front.TimeTracePath.clear();
  front.ModuleOutputPath.clear();
  invocation.getDependencyOutputOpts() = {};
  invocation.getDiagnosticOpts().DiagnosticSerializationFile.clear();
  clang::CodeGenOptions& code = invocation.getCodeGenOpts();
  for (std::string* file :
       {&code.OptRecordFile, &code.StackUsageOutput, &code.SplitDwarfFile, &code.SplitDwarfOutput})
    file->clear();
  code.DebugPrefixMap.clear();
  IncludeHeaderOfPch(invocation.getPreprocessorOpts());
  code.TimePasses = code.PrepareForLTO = code.PrepareForThinLTO = false;
  for (const cc::Start::Editor::Buffer& buffer : editor.buffers()) {
    invocation.getPreprocessorOpts().addRemappedFile(
        buffer.path(), llvm::MemoryBuffer::getMemBuffer(buffer.text(), buffer.path()).release());
  }
}

}  // namespace

void RunForEditor(const cc::Start& start, Words words) {
  ErrorCollector collector;
  Plan plan(start.editor().is_for_gcc() ? Words(WithoutRefusedFlags(start, words)) : words,
            start.compiler(), &collector);
  if (plan.has_failed()) {
    const auto& errors = collector.errors.errors();
    StepAside(
        {Local::Kind::kNoCompile, "command failed", errors.empty() ? "" : errors[0].message()});
  }
  // Those are the driver's temporary files.
  llvm::sys::RunInterruptHandlers();

  std::vector<Job> jobs = plan.ParseJobs();
  const auto job = llvm::find_if(jobs, [&](const Job& each) {
    const std::string& cpu = start.editor().cpu();
    return each.IsOurs() && (cpu.empty() || each.invocation->getTargetOpts().CPU == cpu);
  });
  if (job == jobs.end()) StepAside(OtherTarget());
  PointAtBuffers(start.editor(), *job->invocation);
  for (const auto& local :
       {WhyOnlyClang(*job, plan.words()), WhyNotCarried(*job->invocation, plan.words())}) {
    if (local) StepAside(*local);
  }

  const auto run = [&](Runner* runner) {
    // Its snapshots could not say so for themselves.
    BecomeExpendable();
    if (!ForbidChanges()) StepAside(Unsupported("the kernel does not allow a seccomp filter"));
    cc::Event event;
    const auto keep_request = [&](llvm::Module& module, llvm::raw_pwrite_stream&) {
      auto request = RequestFor(*job->invocation, module);
      if (const auto* local = std::get_if<Local>(&request)) StepAside(*local);
      *event.mutable_compile()->mutable_request() =
          std::get<v1::CompileRequest>(std::move(request));
      return true;
    };
    if (!RunCc1(*job, {.back_end = keep_request, .consumer = &collector, .runner = runner}))
      *event.mutable_errors() = collector.errors;
    Tell(event);
    return true;
  };
  RunWithSnapshots(start, plan, *job, {.run = run, .key = ""});
}

}  // namespace kiln::frontend
