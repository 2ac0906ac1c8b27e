// Turns one source file's unsaved text into a request, by running clang's front end with the flags
// from compile_commands.json. Not thread-safe.
//
// The database is not trusted: see safe_command.h.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <stop_token>

#include "absl/status/statusor.h"
#include "client/driver/cc1_job.h"
#include "client/kiln-lsp/settings.h"
#include "client/kiln-lsp/source_text.h"
#include "kiln/v1/response.pb.h"

namespace kiln::lsp {

// Texts that stand in for files, by absolute path.
using Buffers = std::map<std::string, std::shared_ptr<const SourceText>>;

class FrontEnd {
 public:
  FrontEnd(std::string path, const Settings& settings);

  struct Result {
    // Complete, unless there are errors.
    v1::CompileRequest request;
    // One in a header is placed on the line that includes it.
    std::vector<v1::Diagnostic> errors;
  };

  // NOT_FOUND if the file is none of Kiln's business, as a header or another target's source is.
  absl::StatusOr<Result> Run(const Buffers& buffers, const std::stop_token& stop);

 private:
  struct Job {
    std::string folder;
    cc::SplitJob split;
  };
  absl::StatusOr<Job> Plan(const std::filesystem::path& database,
                           const std::stop_token& stop) const;

  const std::string path_;
  const Settings& settings_;
  // Asking the driver is slow, so its answer is kept while the database is unchanged.
  std::pair<std::filesystem::path, std::filesystem::file_time_type> planned_from_;
  absl::StatusOr<Job> job_;
};

}  // namespace kiln::lsp
