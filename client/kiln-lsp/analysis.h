// Compiles one open file, whether it is IR or source, for what an editor can show of it. Not
// thread-safe.
#pragma once

#include <memory>
#include <optional>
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
  // A large module is compiled by functions, which gives no assembly. This is then its request.
  std::shared_ptr<const v1::CompileRequest> for_assembly = {};
};

class Analyzer {
 public:
  Analyzer(const std::string& path, bool is_ir, const Settings& settings, const Client& client);

  // `buffers` holds the file itself. Once `stop` is requested, the result means nothing.
  Analysis Analyze(const Buffers& buffers, const std::stop_token& stop);
  // Gives an analysis the output that it lacks, if that can be had.
  void AddAssembly(Analysis& analysis, const std::stop_token& stop) const;

 private:
  absl::StatusOr<v1::CompileResponse> CompileIr(const std::string& text,
                                                const std::stop_token& stop) const;
  absl::StatusOr<v1::CompileResponse> CompileSource(const Buffers& buffers, Analysis& analysis,
                                                    const std::stop_token& stop);
  absl::StatusOr<v1::CompileResponse> CompileWhole(v1::CompileRequest request,
                                                   const std::stop_token& stop) const;
  void Complete(v1::CompileRequest& request) const;

  const std::string path_;
  const bool is_ir_;
  const Settings& settings_;
  const Client& client_;
  FrontEnd front_end_;
  // It is settled once, so that the figures of two versions can be compared.
  std::optional<bool> is_large_;
};

}  // namespace kiln::lsp
