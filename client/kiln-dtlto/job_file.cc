#include "client/kiln-dtlto/job_file.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/Regex.h"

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

absl::StatusOr<JobFile> ParseJobFile(std::string_view json) {
  auto value = llvm::json::parse(json);
  if (!value) return NotAJobFile(llvm::toString(value.takeError()));
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper file(*value, root);
  Entry common;
  std::vector<Entry> entries;
  if (!file || !file.map("common", common) || !file.map("jobs", entries))
    return NotAJobFile(llvm::toString(root.getError()));

  JobFile parsed = {.compiler = std::move(common.args), .jobs = {}};
  const llvm::Regex object_name(R"(\.([0-9]+)\.[0-9]+\.native\.o$)");
  for (const Entry& entry : entries) {
    llvm::SmallVector<llvm::StringRef> groups;
    unsigned task = 0;
    if (parsed.compiler.empty() || entry.inputs.size() < 2 || entry.outputs.size() != 1 ||
        !object_name.match(entry.outputs[0], &groups) || groups[1].getAsInteger(10, task)) {
      return NotAJobFile("a job needs a compiler, a module, an index and one numbered output");
    }
    parsed.jobs.push_back({entry.inputs[0],
                           entry.inputs[1],
                           entry.outputs[0],
                           task,
                           {entry.inputs.begin() + 2, entry.inputs.end()}});
  }
  return parsed;
}

}  // namespace kiln::dtlto
