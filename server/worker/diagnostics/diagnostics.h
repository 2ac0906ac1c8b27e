// Turns what LLVM reports into a reply's diagnostics. Their number and length are bounded, since a
// generated module can repeat one mistake a million times.
#pragma once

#include "absl/status/status.h"
#include "kiln/v1/response.pb.h"
#include "llvm/ADT/StringRef.h"

namespace llvm {
class DiagnosticInfo;
class DiagnosticInfoWithLocationBase;
class Instruction;
class SMDiagnostic;
}  // namespace llvm

namespace kiln {

// Null if it is of a kind that has no function and position.
const llvm::DiagnosticInfoWithLocationBase* AsLocated(const llvm::DiagnosticInfo& info);
// All that LLVM would print of it.
std::string Printed(const llvm::DiagnosticInfo& info);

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
  // Whether every diagnostic came from LLVM's handler, and none from Kiln's own checks.
  bool AreLlvms() const { return are_llvms_; }

 private:
  v1::Diagnostic& Append(v1::Diagnostic::Severity severity, llvm::StringRef message);

  v1::CompileResponse& response_;
  bool has_error_ = false;
  bool are_llvms_ = true;
  // Stands in for the entries past the bound.
  v1::Diagnostic discarded_;
};

}  // namespace kiln
