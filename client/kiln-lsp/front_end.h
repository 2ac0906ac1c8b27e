// Turns one source file's unsaved text into a request, by running kiln-frontend with the flags
// from compile_commands.json. Not thread-safe.
//
// The database is not trusted: see safe_command.h.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <stop_token>

#include "absl/status/statusor.h"
#include "client/kiln-lsp/compile_commands.h"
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
  // With `cpu`, only the command's job for that processor will do.
  absl::StatusOr<Result> RunCommand(const CompileCommand& command, const std::string& cpu,
                                    const Buffers& buffers, const std::stop_token& stop) const;

  const std::string path_;
  const Settings& settings_;
  // A database can be large, so the file's commands are kept while it is unchanged.
  std::pair<std::filesystem::path, std::filesystem::file_time_type> read_from_;
  absl::StatusOr<std::vector<CompileCommand>> commands_;
};

}  // namespace kiln::lsp
