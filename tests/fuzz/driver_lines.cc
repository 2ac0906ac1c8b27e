// What `clang -###` prints, which holds the user's own words, and the split of each of its jobs.

#include "absl/strings/str_replace.h"
#include "client/driver/cc1_job.h"
#include "client/driver/driver_plan.h"
#include "tests/fuzz/require.h"

namespace kiln::cc {
namespace {

constexpr char kFolder[] = "/temporary";

std::string PrintAsClangDoes(const Command& command) {
  std::string line;
  for (const std::string& word : command)
    line += " \"" + absl::StrReplaceAll(word, {{"\\", "\\\\"}, {"\"", "\\\""}, {"$", "\\$"}}) + '"';
  return line + '\n';
}

void CheckJob(const Command& command) {
  const absl::StatusOr<Plan> again = ParsePlan(PrintAsClangDoes(command), kFolder);
  Require(again.ok() && again->jobs_size() == 1 && CommandOf(again->jobs(0), kFolder) == command,
          "a job's words survive quoting");
  const std::variant<SplitJob, Local> split = Split(command);
  if (const auto* job = std::get_if<SplitJob>(&split)) {
    Require(v1::CompileRequest().ParseFromString(job->request.SerializeAsString()),
            "the server can read the request");
  } else {
    Require(!std::get<Local>(split).reason.empty(), "a local compile has a reason");
  }
}

}  // namespace
}  // namespace kiln::cc

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto plan = kiln::cc::ParsePlan({data, size}, kiln::cc::kFolder);
  if (!plan.ok()) return 0;
  for (const auto& job : plan->jobs())
    kiln::cc::CheckJob(kiln::cc::CommandOf(job, kiln::cc::kFolder));
  return 0;
}
