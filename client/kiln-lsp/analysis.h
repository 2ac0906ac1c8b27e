// Compiles one open file, whether it is IR or source, for what an editor can show of it. Not
// thread-safe.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "client/kiln-lsp/front_end.h"
#include "kiln/client.h"

namespace kiln::lsp {

struct Analysis {
  // The file's name in the reply's positions, and the text that they are positions in.
  std::string file;
  std::shared_ptr<const SourceText> text;
  // Why it could not be compiled at all, if the user should be told. UNAVAILABLE may pass.
  absl::Status status = {};
  // Its output is assembly. The front end's errors are here too, as if the service had found them.
  v1::CompileResponse reply = {};
};

class Analyzer {
 public:
  Analyzer(const std::string& path, bool is_ir, const Settings& settings, const Client& client);

  // `buffers` holds the file itself. Once `stop` is requested, the result means nothing.
  Analysis Analyze(const Buffers& buffers, const std::stop_token& stop);

 private:
  absl::StatusOr<v1::CompileResponse> CompileIr(const std::string& text,
                                                const std::stop_token& stop) const;
  absl::StatusOr<v1::CompileResponse> CompileSource(const Buffers& buffers,
                                                    const std::stop_token& stop);
  absl::StatusOr<v1::CompileResponse> Send(v1::CompileRequest request,
                                           const std::stop_token& stop) const;

  const std::string path_;
  const bool is_ir_;
  const Settings& settings_;
  const Client& client_;
  FrontEnd front_end_;
};

}  // namespace kiln::lsp
