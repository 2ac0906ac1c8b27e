// Turns what LLVM reports into a reply's diagnostics. Their number and length are bounded, since a
// generated module can repeat one mistake a million times.
#pragma once

#include "absl/status/status.h"
#include "kiln/v1/response.pb.h"
#include "llvm/ADT/StringRef.h"

namespace llvm {
class DiagnosticInfo;
class Instruction;
class SMDiagnostic;
}  // namespace llvm

namespace kiln {

class Diagnostics {
 public:
  explicit Diagnostics(v1::CompileResponse& response) : response_(response) {}

  // Returns the new entry, for the caller to add a position.
  v1::Diagnostic& Add(v1::Diagnostic::Severity severity, llvm::StringRef message);
  void Add(const llvm::DiagnosticInfo& info);
  void Add(const v1::Diagnostic& diagnostic);
  // An error in an input's text. `remedy` may be empty.
  void AddSyntaxError(const llvm::SMDiagnostic& error, llvm::StringRef remedy);
  // An error that quotes the instruction.
  void AddError(const llvm::Instruction& instruction, llvm::StringRef message);

  // Rejects the module if there has been an error. The back end often goes on after one and
  // writes an object, so every stage ends with this.
  absl::Status Check() const;

 private:
  v1::CompileResponse& response_;
  bool has_error_ = false;
  // Stands in for the entries past the bound.
  v1::Diagnostic discarded_;
};

}  // namespace kiln
