// kiln-dtlto JOB_FILE: the distributor for LLD's distributed ThinLTO.

#include <algorithm>
#include <cstdio>
#include <new>
#include <thread>

#include "client/kiln-dtlto/linker_command.h"
#include "client/kiln-dtlto/local_job.h"
#include "client/kiln-dtlto/local_symbols.h"
#include "client/kiln-dtlto/served_job.h"
#include "client/support/files.h"
#include "client/support/launcher.h"
#include "client/support/local_runs.h"
#include "client/support/targets.h"
#include "llvm/Support/ErrorHandling.h"
#include "proto/common/status.h"
#include "proto/common/ulimits.h"

namespace kiln::dtlto {
namespace {

constexpr char kUsage[] =
    "usage: kiln-dtlto JOB_FILE\n"
    "\n"
    "Runs a link's ThinLTO back-end jobs on Kiln, in parallel and cached. LLD runs it:\n"
    "\n"
    "  clang-22 -flto=thin -fuse-ld=lld -fthinlto-distributor=/path/to/kiln-dtlto ...\n"
    "\n"
    "KILN_SERVER, KILN_STRICT and KILN_TRANSFORMS act as they do for kiln-cc.\n";

constexpr char kProgram[] = "kiln-dtlto";

ExitStatus RunJob(const LinkSettings& link, const Job& job, LocalBackEnd& local) {
  const std::optional<Local> declined =
      FindTarget(link.triple) != nullptr ? RunOnService(link, job) : OtherTarget();
  // Every job would report the same wrong setting.
  static std::atomic_flag has_reported;
  if (declined && declined->kind == Local::Kind::kWrongSettings && has_reported.test_and_set())
    return kWrongUsage;
  if (const auto refused = declined ? RefuseIfForbidden(kProgram, *declined) : std::nullopt)
    return *refused;
  CountRun(declined ? declined->reason : kServed);
  const absl::Status status = declined ? local.Run(job) : absl::OkStatus();
  if (!status.ok()) PrintError(kProgram, status);
  return status.ok() ? kDone : kFailed;
}

absl::StatusOr<ExitStatus> RunJobs(const std::string& job_file) {
  RETURN_IF_ERROR(CheckLauncherVariables());
  ASSIGN_OR_RETURN(const std::string json, ReadFile(job_file));
  ASSIGN_OR_RETURN(JobFile file, ParseJobFile(json));
  ASSIGN_OR_RETURN(const Linker linker, FindLinker());
  ASSIGN_OR_RETURN(const auto link, ReadLinkSettings(linker.arguments, file.compiler));
  if (link->is_cached_by_linker && (WantsTransforms() || link->has_remote_flags)) {
    return absl::InvalidArgumentError(
        "LLD's cache keys know nothing of KILN_TRANSFORMS or --thinlto-remote-compiler-arg; leave "
        "out --thinlto-cache-dir, since Kiln has a cache");
  }

  LocalBackEnd local(*link);
  FindLocalSymbols(file.jobs,
                   link->is_cached_by_linker ? std::optional(linker.started) : std::nullopt);
  // Enough to fill a daemon that is larger than this machine. Each holds its job's inputs.
  const size_t in_flight = std::max(32U, 2 * std::thread::hardware_concurrency());
  std::vector<ExitStatus> statuses(file.jobs.size());
  std::vector<std::string> modules(file.jobs.size());
  std::ranges::transform(file.jobs, modules.begin(), &Job::module);
  const std::vector<size_t> order = LargestFirst(modules);
  InParallel(order.size(), in_flight,
             [&](size_t i) { statuses[i] = RunJob(*link, file.jobs[order[i]], local); });
  statuses.push_back(local.has_errors() ? kFailed : kDone);
  return std::ranges::max(statuses);
}

int Main(const Command& arguments) {
  if (arguments.size() != 1 || arguments[0].starts_with('-'))
    return PrintUsage(kProgram, kUsage, arguments);
  // LLVM may run on any of its threads.
  constexpr size_t kStackBytes = 8 << 20;
  AdaptToUlimits(ExitWithCause(kProgram), kStackBytes);
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { std::get_new_handler()(); });
  const absl::StatusOr<ExitStatus> ended = RunJobs(arguments[0]);
  if (!ended.ok()) PrintError(kProgram, ended.status());
  return ended.value_or(kFailed);
}

}  // namespace
}  // namespace kiln::dtlto

int main(int argc, char** argv) {
  const int exit_status = kiln::dtlto::Main({argv + 1, argv + argc});
  std::fflush(nullptr);
  std::quick_exit(exit_status);
}
