// The two kinds of file that LLD hands to kiln-dtlto: the list of jobs, and each job's index.

#include "client/kiln-dtlto/canonical_index.h"
#include "client/kiln-dtlto/job_file.h"
#include "tests/fuzz/require.h"

namespace kiln::dtlto {
namespace {

void ReadAsJobFile(std::string_view json) {
  const absl::StatusOr<JobFile> file = ParseJobFile(json);
  if (!file.ok()) return Require(absl::IsInvalidArgument(file.status()), "a bad file is refused");
  Require(file->jobs.empty() || !file->compiler.empty(), "a job has a compiler");
}

void ReadAsIndex(std::string_view bytes) {
  const absl::StatusOr<CanonicalIndex> index = Canonicalize(std::string(bytes));
  if (!index.ok()) return Require(absl::IsInvalidArgument(index.status()), "a bad file is refused");
  const absl::StatusOr<CanonicalIndex> again = Canonicalize(index->bytes);
  Require(again.ok() && again->names.size() == index->names.size(), "the result can be read");
  for (const auto& [path, name] : again->names) Require(path == name, "its names are final");
}

}  // namespace
}  // namespace kiln::dtlto

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  kiln::dtlto::ReadAsJobFile({data, size});
  kiln::dtlto::ReadAsIndex({data, size});
  return 0;
}
