// Keeps the optimisation remarks that a request asked for.
#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "kiln/v1/response.pb.h"
#include "llvm/Remarks/RemarkStreamer.h"
#include "llvm/Support/Regex.h"
#include "server/worker/diagnostics/output_buffer.h"

namespace llvm {
class DiagnosticInfoOptimizationBase;
}

namespace kiln {

// Chooses remarks by their kind and pass, as -Rpass and its like do.
class RemarkFilter {
 public:
  absl::Status Configure(const std::string& passed, const std::string& missed,
                         const std::string& analysis);

  bool WantsAny() const { return passed_ || missed_ || analysis_; }
  bool Wants(v1::Remark::Kind kind, llvm::StringRef pass) const;
  bool Wants(const llvm::DiagnosticInfoOptimizationBase& remark) const;

 private:
  std::optional<llvm::Regex> passed_, missed_, analysis_;
};

class Remarks {
 public:
  Remarks(v1::CompileResponse& response, OutputBudget& budget)
      : response_(response), budget_(budget), yaml_(budget) {}

  absl::Status Configure(const v1::RemarkOptions& options);

  const RemarkFilter& filter() const { return filter_; }
  // Ignores a remark that is not wanted.
  void Add(const llvm::DiagnosticInfoOptimizationBase& remark);
  // These take what another Remarks with the same options kept, dropped and wrote.
  void Add(v1::Remark remark);
  void AddDropped(uint32_t count);
  void AddYaml(llvm::StringRef documents) { yaml_ << documents; }

  // Adds the YAML output, if the request asked for it.
  void Finish();

 private:
  bool IsFull() const { return static_cast<uint32_t>(response_.remarks_size()) >= limit_; }

  v1::CompileResponse& response_;
  OutputBudget& budget_;
  RemarkFilter filter_;
  uint32_t limit_ = 0;
  OutputBuffer yaml_;
  std::unique_ptr<llvm::remarks::RemarkStreamer> yaml_streamer_;
};

}  // namespace kiln
