#include "client/kiln-frontend/served_job.h"

#include "absl/strings/str_cat.h"
#include "client/kiln-frontend/cc1.h"
#include "client/kiln-frontend/local_flags.h"
#include "client/kiln-frontend/parent.h"
#include "client/kiln-frontend/replay.h"
#include "client/kiln-frontend/request.h"
#include "client/kiln-frontend/snapshots/runner.h"
#include "client/kiln-frontend/snapshots/supervisor.h"

namespace kiln::frontend {
namespace {

bool WriteSideFile(const std::string& path, llvm::StringRef bytes) {
  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  if (error) return false;
  file << bytes;
  return true;
}

// If one cannot be opened, clang's back end will say so in its own way.
bool WriteSideFiles(const v1::CompileResponse& reply, const clang::CodeGenOptions& code) {
  // Assembly holds its split DWARF itself, and clang leaves that file empty.
  if (reply.outputs(0).kind() == v1::Output::ASSEMBLY && !code.SplitDwarfOutput.empty() &&
      !WriteSideFile(code.SplitDwarfOutput, ""))
    return false;
  return llvm::all_of(llvm::drop_begin(reply.outputs()), [&](const v1::Output& output) {
    return WriteSideFile(
        output.kind() == v1::Output::SPLIT_DWARF ? code.SplitDwarfOutput : code.StackUsageOutput,
        output.data());
  });
}

// A macro has made a directive that reads one, and a job can open none.
bool LacksFile(const v1::Transcript::Entry& entry) {
  return entry.has_assembly() && entry.message().starts_with("Could not find inc");
}

// A byte takes 60 ns to pass through bitcode, and next to no time to compile. Below these bounds
// that is less than clang's start, or a fifth of the time for the code.
bool IsMostlyData(const llvm::Module& module) {
  uint64_t bytes = 0;
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (variable.hasInitializer() && !variable.getInitializer()->isNullValue())
      bytes += module.getDataLayout().getTypeAllocSize(variable.getValueType());
  }
  return bytes > (512 << 10) && bytes / 100 > module.getInstructionCount();
}

bool HasTemporaryOutput(const Plan& plan, const Job& job) {
  return plan.IsTemporary(job.invocation->getFrontendOpts().OutputFile);
}

bool Serve(const cc::Start& start, Plan& plan, Job& job, size_t number,
           const std::function<void()>& await_turn, Runner* runner) {
  const clang::CompilerInvocation& invocation = *job.invocation;
  const bool has_temporary_output = HasTemporaryOutput(plan, job);
  const auto ask_service = [&](llvm::Module& module) -> cc::Answer {
    if (!job.IsOurs()) return {};
    std::optional<Local> stays = WhyNotCarried(invocation, plan.words());
    if (!stays && !start.always_asks() && IsMostlyData(module)) stays = Unsupported("mostly data");
    auto request = stays ? *stays : RequestFor(invocation, module);
    if (const auto* local = std::get_if<Local>(&request)) {
      TellLocal(*local);
      return {};
    }
    cc::Event event;
    cc::Event::Compile& compile = *event.mutable_compile();
    *compile.mutable_request() = std::get<v1::CompileRequest>(std::move(request));
    compile.set_job(number);
    compile.set_is_parallel(await_turn != nullptr);
    compile.set_source(module.getSourceFileName());
    if (!has_temporary_output) compile.set_output(invocation.getFrontendOpts().OutputFile);
    cc::Answer answer = Tell(event);
    if (llvm::none_of(answer.reply().transcript().entries(), LacksFile)) return answer;
    TellLocal(ReadsFile());
    return {};
  };
  const auto back_end = [&](llvm::Module& module, llvm::raw_pwrite_stream& output) {
    const cc::Answer answer = ask_service(module);
    if (await_turn) await_turn();
    const v1::CompileResponse& reply = answer.reply();
    if (reply.outputs().empty() || !WriteSideFiles(reply, invocation.getCodeGenOpts()))
      return false;
    Replay(reply.transcript(), module);
    output << reply.outputs(0).data();
    return true;
  };
  return RunCc1(job, {.back_end = back_end, .before_outputs = await_turn, .runner = runner});
}

}  // namespace

bool RunServedJob(const cc::Start& start, Plan& plan, Job& job, size_t number,
                  const std::function<void()>& await_turn) {
  const auto run = [&](Runner* runner) {
    if (runner == nullptr || !await_turn)
      return Serve(start, plan, job, number, await_turn, runner);
    return Serve(start, plan, job, number, [&] { runner->AwaitTurn(); }, runner);
  };
  const std::string key = absl::StrCat(start.always_asks(), await_turn != nullptr,
                                       HasTemporaryOutput(plan, job), number);
  return RunWithSnapshots(start, plan, job, {.run = run, .key = key, .await_turn = await_turn});
}

}  // namespace kiln::frontend
