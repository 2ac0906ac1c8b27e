#include "client/kiln-frontend/build.h"

#include <sysexits.h>
#include <unistd.h>

#include "clang/Driver/ToolChain.h"
#include "client/kiln-frontend/job_runner.h"
#include "client/kiln-frontend/local_flags.h"
#include "client/kiln-frontend/observer.h"
#include "client/kiln-frontend/parent.h"
#include "client/kiln-frontend/repeatable.h"
#include "client/support/targets.h"
#include "llvm/Support/FileSystem.h"
#include "proto/common/file_io.h"

namespace kiln::frontend {
namespace {

using clang::driver::Command;

// There is nothing for the service in that, but it can be recorded.
bool OnlyAssembles(Plan& plan) {
  clang::driver::Compilation& compilation = plan.compilation();
  return !compilation.getJobs().empty() &&
         plan.driver().getFinalPhase(compilation.getArgs()) == clang::driver::phases::Assemble &&
         FindTarget(compilation.getDefaultToolChain().getTripleString()) != nullptr;
}

// Steps aside unless the command is Kiln's work, and the front end can do all of it.
cc::Event::Planned Vet(Plan& plan, llvm::ArrayRef<Job> jobs) {
  cc::Event::Planned planned;
  planned.set_compiles(llvm::any_of(jobs, std::mem_fn(&Job::IsOurs)));
  if (!planned.compiles() && llvm::any_of(jobs, std::mem_fn(&Job::RunsBackEnd)))
    StepAside(OtherTarget());
  if (!planned.compiles() && !OnlyAssembles(plan)) StepAside(NoCompile());
  const auto leave = [&](const Local& local) {
    StepAside(planned.compiles() ? local : NoCompile());
  };
  for (const Job& job : jobs) {
    if (const std::optional<Local> local = WhyOnlyClang(job, plan.words())) leave(*local);
  }
  if (llvm::is_contained(plan.words(), llvm::StringRef("-v"))) leave(Unsupported("flag -v"));

  const Unobserved unobserved;
  for (const Command& command : plan.compilation().getJobs()) {
    for (const clang::driver::InputInfo& input : command.getInputInfos()) {
      const llvm::StringRef path = input.isFilename() ? input.getFilename() : "";
      if (path == "-") planned.set_reads_standard_input(true);
      // The real compiler could not read it again.
      if (bool is_other = false;
          path != "/dev/null" && !llvm::sys::fs::is_other(path, is_other) && is_other)
        leave(Unsupported("source or output is not a file"));
    }
    if (const auto outputs = OutputsOf(command); !outputs.empty()) planned.set_output(outputs[0]);
  }
  return planned;
}

int RunJobs(const cc::Start& start, Plan& plan, std::vector<Job>& jobs) {
  JobRunner runner(start, plan, jobs);
  const auto run = [&](llvm::SmallVectorImpl<const char*>& words) { return runner.Run(words); };
  plan.driver().CC1Main = run;
  off_t printed = lseek(STDERR_FILENO, 0, SEEK_CUR);
  plan.compilation().setPostCallback([&](const Command& command, int) {
    const off_t before = std::exchange(printed, lseek(STDERR_FILENO, 0, SEEK_CUR));
    // Another program cannot see the parent's terminal, so its message lacks the colours.
    if (!command.InProcess && printed != before && isatty(STDERR_FILENO) != 0)
      StepAside(NoCompile("a tool printed to the terminal"));
    NoteEndOf(plan, command);
  });
  llvm::SmallVector<std::pair<int, const Command*>, 4> failures;
  int exit_status = plan.driver().ExecuteCompilation(plan.compilation(), failures);
  for (const auto& [status, command] : failures) {
    // clang goes on to write a report.
    if (status < 0 || status == EX_SOFTWARE || status > 128) StepAside(NoCompile("command failed"));
    if (exit_status == 0) exit_status = status;
  }
  return exit_status;
}

}  // namespace

int RunBuildCommand(const cc::Start& start, Words words) {
  Plan plan(words, start.compiler(), /*consumer=*/nullptr);
  if (plan.has_failed()) StepAside({Local::Kind::kUnknownTarget, "command failed"});
  std::vector<Job> jobs = plan.ParseJobs();
  cc::Event event;
  *event.mutable_planned() = Vet(plan, jobs);
  const cc::Answer answer = Tell(event);
  if (event.planned().reads_standard_input()) {
    NoteUnrepeatable();
    if (!ReplaceStandardInput(answer.standard_input()).ok()) Abandon();
  }
  NotePlan(plan, jobs, start.mapped_folder());

  const int exit_status = RunJobs(start, plan, jobs);
  plan.CleanUp();
  llvm::outs().flush();
  SendObservations();
  return exit_status;
}

}  // namespace kiln::frontend
