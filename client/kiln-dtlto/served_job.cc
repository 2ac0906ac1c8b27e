#include "client/kiln-dtlto/run_job.h"

#include <unistd.h>

#include <algorithm>
#include <semaphore>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "client/kiln-dtlto/canonical_index.h"
#include "client/support/files.h"
#include "client/support/launcher.h"
#include "client/support/local_runs.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/Regex.h"
#include "proto/common/file_io.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln::dtlto {
namespace {

// Why a job was not served. Empty if it was.
struct Declined {
  std::string reason;
  std::string detail;
};

bool HasFlagStarting(const Job& job, std::string_view start) {
  return std::ranges::any_of(job.command,
                             [&](const std::string& word) { return word.starts_with(start); });
}

// Sets what LLD's own back end would use. Returns a flag that it does not know, or "".
std::string Translate(const Job& job, v1::CompileRequest& request) {
  v1::Pipeline& pipeline = *request.mutable_pipeline();
  v1::CodegenOptions& codegen = *request.mutable_codegen();
  pipeline.set_discard_value_names(true);
  pipeline.set_unroll_loops(true);
  codegen.set_addrsig(false);
  const bool is_gpu = HasFlagStarting(job, "--target=amdgcn");
  codegen.set_relocation_model(is_gpu ? v1::CodegenOptions::PIC : v1::CodegenOptions::STATIC);
  for (size_t i = 1; i < job.command.size(); ++i) {
    const std::string& word = job.command[i];
    if (v1::Pipeline::Level level{};
        word.starts_with("-O") && v1::Pipeline::Level_Parse(word.substr(1), &level)) {
      pipeline.set_level(level);
    } else if (word == "-faddrsig") {
      codegen.set_addrsig(true);
    } else if (word == "-ffunction-sections") {
      codegen.set_function_sections(true);
    } else if (word == "-fdata-sections") {
      codegen.set_data_sections(true);
    } else if (word == "-femulated-tls") {
      codegen.set_emulated_tls(true);
    } else if (word == "-mtls-dialect=desc") {
      codegen.set_tls_descriptors(true);
    } else if (word == "-fstack-size-section") {
      codegen.set_stack_size_section(true);
    } else if (word == "-fpic") {
      codegen.set_relocation_model(v1::CodegenOptions::PIC);
    } else if (word == "-mllvm" && i + 1 < job.command.size()) {
      codegen.add_llvm_options(job.command[++i]);
    } else if (word != "-c" && word != "-o" && word != job.module && word != job.object &&
               word != "-fthinlto-index=" + job.index && !word.starts_with("--target=") &&
               !word.starts_with("-Wno-")) {
      return word.substr(0, word.find('='));
    }
  }
  return "";
}

absl::Status AddInputs(const Job& job, v1::CompileRequest& request) {
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(job.index));
  ASSIGN_OR_RETURN(CanonicalIndex index, Canonicalize(std::move(bytes)));
  for (const auto& [path, name] : index.names) {
    v1::Input& input = *request.add_inputs();
    input.set_name(name);
    input.set_role(path == job.module ? v1::Input::MODULE : v1::Input::THINLTO_IMPORT);
    ASSIGN_OR_RETURN(*input.mutable_data(), ReadFile(path));
  }
  v1::Input& input = *request.add_inputs();
  input.set_name("index");
  input.set_role(v1::Input::THINLTO_INDEX);
  input.set_data(std::move(index.bytes));
  return absl::OkStatus();
}

Declined RunOnService(const Job& job) {
  v1::CompileRequest request;
  if (const std::string flag = Translate(job, request); !flag.empty()) return {"flag " + flag, ""};
  if (const absl::Status read = AddInputs(job, request); !read.ok())
    return {"unreadable input", Explain(read)};
  absl::StatusOr<v1::CompileResponse> reply = CompileForLauncher(request);
  if (reply.ok()) reply->set_module_name(ToUtf8(job.module));
  if (const std::string reason = WhyUnusable(reply, LLVM_VERSION_STRING); !reason.empty())
    return {reason, Explain(reply)};
  if (const absl::Status written = WriteFile(job.object, reply->outputs(0).data()); !written.ok())
    return {"cannot write the output", Explain(written)};
  WriteAll(STDERR_FILENO, Explain(reply));
  return {};
}

// LLD passes no -march or -mabi. clang would then abort on a soft-float module, and would add the
// C extension to one built without it. So this has clang print the module, and reads them there.
absl::StatusOr<Command> RiscvFlags(const Job& job) {
  ASSIGN_OR_RETURN(
      const Finished printed,
      RunCapturing(
          {job.command[0], "-w", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes",
           *std::ranges::find_if(
               job.command, [](const std::string& word) { return word.starts_with("--target="); }),
           "-x", "ir", job.module, "-o", "-"}));
  Command flags;
  const size_t metadata =
      std::min(printed.output.rfind("\n!llvm.module.flags"), printed.output.size());
  for (const auto& [flag, pattern] :
       {std::pair{"-mabi=", R"re(!"target-abi", !"([a-z0-9]+)")re"},
        std::pair{"-march=", R"re(= !\{!"(rv(32|64)[ie][a-z0-9_]+)")re"}}) {
    llvm::SmallVector<llvm::StringRef> groups;
    if (llvm::Regex(pattern).match(llvm::StringRef(printed.output).substr(metadata), &groups))
      flags.push_back(flag + groups[1].str());
  }
  return flags;
}

absl::StatusOr<Finished> RunLocally(const Job& job) {
  // The service may take many more jobs at once than this machine can.
  static std::counting_semaphore<> cores(std::max(std::thread::hardware_concurrency(), 1U));
  cores.acquire();
  const absl::Cleanup release = [] { cores.release(); };
  Command command = job.command;
  if (HasFlagStarting(job, "--target=riscv")) {
    ASSIGN_OR_RETURN(const Command flags, RiscvFlags(job));
    // First, so that the user's own win.
    command.insert(command.begin() + 1, flags.begin(), flags.end());
  }
  return RunCapturing(command);
}

}  // namespace

ExitStatus RunJob(const Job& job) {
  const bool is_ours =
      HasFlagStarting(job, "--target=riscv") || HasFlagStarting(job, "--target=amdgcn");
  const Declined declined = is_ours ? RunOnService(job) : Declined{"other target", ""};
  if (is_ours && !declined.reason.empty() && IsStrict())
    return RefuseLocalCompile("kiln-dtlto", declined.reason, declined.detail);
  CountRun(declined.reason.empty() ? kServed : declined.reason);
  if (declined.reason.empty()) return kDone;

  const absl::StatusOr<Finished> local = RunLocally(job);
  WriteAll(STDERR_FILENO,
           local.ok() ? local->errors : "kiln-dtlto: error: " + Explain(local.status()));
  return local.ok() && local->exit_status == 0 ? kDone : kFailed;
}

}  // namespace kiln::dtlto
