#include "client/kiln-dtlto/job_file.h"

#include "llvm/Support/JSON.h"

namespace kiln::dtlto {
namespace {

struct Entry {
  std::vector<std::string> args;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// NOLINTNEXTLINE(readability-identifier-naming): LLVM's JSON library looks for this name.
bool fromJSON(const llvm::json::Value& value, Entry& entry, llvm::json::Path path) {
  llvm::json::ObjectMapper object(value, path);
  return object && object.map("args", entry.args) && object.mapOptional("inputs", entry.inputs) &&
         object.mapOptional("outputs", entry.outputs);
}

absl::Status NotAJobFile(const std::string& cause) {
  return absl::InvalidArgumentError("this is not a job file from LLD (" + cause +
                                    "); pass kiln-dtlto to its --thinlto-distributor");
}

}  // namespace

absl::StatusOr<std::vector<Job>> ParseJobFile(std::string_view json) {
  auto value = llvm::json::parse(json);
  if (!value) return NotAJobFile(llvm::toString(value.takeError()));
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper file(*value, root);
  Entry common;
  std::vector<Entry> entries;
  if (!file || !file.map("common", common) || !file.map("jobs", entries))
    return NotAJobFile(llvm::toString(root.getError()));

  std::vector<Job> jobs;
  for (const Entry& entry : entries) {
    if (common.args.empty() || entry.inputs.size() < 2 || entry.outputs.size() != 1) {
      return NotAJobFile("a job needs a compiler, a module, an index and one output");
    }
    Job& job = jobs.emplace_back(Job{.command = common.args,
                                     .module = entry.inputs[0],
                                     .index = entry.inputs[1],
                                     .object = entry.outputs[0]});
    job.command.insert(job.command.end(), entry.args.begin(), entry.args.end());
  }
  return jobs;
}

}  // namespace kiln::dtlto
