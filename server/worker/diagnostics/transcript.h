// Writes down what LLVM reports, with all that clang's handler reads of it. kiln-frontend's
// replay.cc is the other half.
#pragma once

#include "kiln/v1/response.pb.h"
#include "server/worker/diagnostics/remarks.h"

namespace llvm {
class DiagnosticInfo;
class LLVMContext;
}  // namespace llvm

namespace kiln {

// Does nothing until it is started.
class Transcriber {
 public:
  Transcriber(v1::CompileResponse& response, OutputBudget& budget)
      : response_(response), budget_(budget) {}

  absl::Status Start(const v1::FrontEnd& front_end, llvm::LLVMContext& context);

  // What clang's handler would tell LLVM that it wants.
  const RemarkFilter& filter() const { return filter_; }
  // Ignores a remark that clang would neither print nor save. `is_unasked` says that LLVM builds
  // such a remark only for a handler which names its pass.
  void Add(const llvm::DiagnosticInfo& info, bool is_unasked);
  void Add(v1::Transcript::Entry entry);

 private:
  v1::CompileResponse& response_;
  OutputBudget& budget_;
  RemarkFilter filter_;
  bool saves_remarks_ = false;
};

}  // namespace kiln
