// kiln-dtlto JOB_FILE: the distributor for LLD's distributed ThinLTO.

#include <algorithm>
#include <cstdio>
#include <thread>

#include "client/kiln-dtlto/run_job.h"
#include "client/support/files.h"
#include "client/support/launcher.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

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

absl::StatusOr<std::vector<Job>> ReadJobs(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string json, ReadFile(path));
  return ParseJobFile(json);
}

int Main(const Command& arguments) {
  if (arguments.size() != 1 || arguments[0].starts_with('-'))
    return PrintUsage("kiln-dtlto", kUsage, arguments);
  const auto jobs = ReadJobs(arguments[0]);
  if (!jobs.ok()) {
    std::fputs(ForTerminal("kiln-dtlto: error: " + Explain(jobs.status())).c_str(), stderr);
    return kFailed;
  }
  // Enough to fill a daemon that is larger than this machine. Each holds its job's inputs.
  const size_t in_flight = std::max(32U, 2 * std::thread::hardware_concurrency());
  std::vector<ExitStatus> statuses(jobs->size() + 1, kDone);
  std::vector<std::string> modules(jobs->size());
  std::ranges::transform(*jobs, modules.begin(), &Job::module);
  const std::vector<size_t> order = LargestFirst(modules);
  InParallel(order.size(), in_flight, [&](size_t i) { statuses[i] = RunJob((*jobs)[order[i]]); });
  return std::ranges::max(statuses);
}

}  // namespace
}  // namespace kiln::dtlto

int main(int argc, char** argv) {
  const int exit_status = kiln::dtlto::Main({argv + 1, argv + argc});
  std::fflush(nullptr);
  std::quick_exit(exit_status);
}
