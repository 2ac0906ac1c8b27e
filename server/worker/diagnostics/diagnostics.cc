#include "server/worker/diagnostics/diagnostics.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Instruction.h"
#include "llvm/Support/SourceMgr.h"
#include "proto/common/text.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

constexpr int kMaxDiagnostics = 200;
constexpr size_t kMaxMessageBytes = 8192;
constexpr size_t kMaxQuotedBytes = 400;

v1::Diagnostic::Severity SeverityOf(const llvm::DiagnosticInfo& info) {
  switch (info.getSeverity()) {
    case llvm::DS_Error:
      return v1::Diagnostic::ERROR;
    case llvm::DS_Warning:
      return v1::Diagnostic::WARNING;
    default:
      return v1::Diagnostic::NOTE;
  }
}

// A line to show under a message.
std::string Quote(llvm::StringRef line) {
  return line.trim().empty() ? "" : "\n    " + Abbreviate(line.trim(), kMaxQuotedBytes);
}

void Locate(v1::Diagnostic& diagnostic, const llvm::Function& function,
            const llvm::DiagnosticLocation& location) {
  diagnostic.set_function(ToUtf8(function.getName()));
  const llvm::DiagnosticLocation at = location.isValid() ? location : function.getSubprogram();
  if (!at.isValid()) return;
  diagnostic.set_file(ToUtf8(at.getRelativePath()));
  diagnostic.set_line(at.getLine());
  diagnostic.set_column(at.getColumn());
}

// LLVM prints a located diagnostic with its position in front, which a reply holds apart.
std::string MessageOf(const llvm::DiagnosticInfo& info,
                      const llvm::DiagnosticInfoWithLocationBase* located) {
  if (const auto* unsupported = dyn_cast<llvm::DiagnosticInfoUnsupported>(&info)) {
    return unsupported->getMessage().str();
  }
  if (const auto* assembler = dyn_cast<llvm::DiagnosticInfoSrcMgr>(&info)) {
    const llvm::SMDiagnostic& error = assembler->getSMDiag();
    const bool wants_file = error.getMessage().starts_with("Could not find inc");
    return (assembler->isInlineAsmDiag() ? "in inline assembly: " : "") + error.getMessage().str() +
           (wants_file ? "; a job cannot open files, so put their contents in the module" : "") +
           Quote(error.getLineContents());
  }
  const std::string text = Printed(info);
  llvm::StringRef message = text;
  if (located != nullptr) message.consume_front(located->getLocationStr() + ": ");
  return message.str();
}

}  // namespace

const llvm::DiagnosticInfoWithLocationBase* AsLocated(const llvm::DiagnosticInfo& info) {
  // The base class has no classof.
  if (isa<llvm::DiagnosticInfoOptimizationBase, llvm::DiagnosticInfoUnsupported,
          llvm::DiagnosticInfoResourceLimit, llvm::DiagnosticInfoGenericWithLoc,
          llvm::DiagnosticInfoRegAllocFailure, llvm::DiagnosticInfoLegalizationFailure>(info)) {
    return static_cast<const llvm::DiagnosticInfoWithLocationBase*>(&info);
  }
  return nullptr;
}

std::string Printed(const llvm::DiagnosticInfo& info) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  info.print(printer);
  return text;
}

v1::Diagnostic& Diagnostics::Add(v1::Diagnostic::Severity severity, llvm::StringRef message) {
  are_llvms_ = false;
  return Append(severity, message);
}

v1::Diagnostic& Diagnostics::Append(v1::Diagnostic::Severity severity, llvm::StringRef message) {
  const bool first_error = severity == v1::Diagnostic::ERROR && !std::exchange(has_error_, true);
  if (!first_error && response_.diagnostics_size() > kMaxDiagnostics) return discarded_;
  v1::Diagnostic& diagnostic = *response_.add_diagnostics();
  if (!first_error && response_.diagnostics_size() > kMaxDiagnostics) {
    diagnostic.set_severity(v1::Diagnostic::NOTE);
    diagnostic.set_message("further diagnostics are left out");
    return discarded_;
  }
  diagnostic.set_severity(severity);
  diagnostic.set_message(Abbreviate(message.rtrim(), kMaxMessageBytes));
  return diagnostic;
}

void Diagnostics::Add(const llvm::DiagnosticInfo& info) {
  const auto* located = AsLocated(info);
  v1::Diagnostic& diagnostic = Append(SeverityOf(info), MessageOf(info, located));
  const llvm::Instruction* instruction = nullptr;
  if (located != nullptr) {
    Locate(diagnostic, located->getFunction(), located->getLocation());
  } else if (const auto* generic = dyn_cast<llvm::DiagnosticInfoGeneric>(&info)) {
    instruction = generic->getInstruction();
  } else if (const auto* assembly = dyn_cast<llvm::DiagnosticInfoInlineAsm>(&info)) {
    instruction = assembly->getInstruction();
  }
  if (instruction != nullptr) {
    Locate(diagnostic, *instruction->getFunction(), instruction->getDebugLoc());
  }
}

void Diagnostics::Add(const v1::Diagnostic& diagnostic) {
  Append(diagnostic.severity(), "") = diagnostic;
}

void Diagnostics::AddSyntaxError(const llvm::SMDiagnostic& error, llvm::StringRef remedy) {
  v1::Diagnostic& diagnostic = Add(
      v1::Diagnostic::ERROR, (error.getMessage() + remedy + Quote(error.getLineContents())).str());
  diagnostic.set_file(ToUtf8(error.getFilename()));
  if (error.getLineNo() > 0) {
    diagnostic.set_line(error.getLineNo());
    diagnostic.set_column(error.getColumnNo() + 1);
  }
}

void Diagnostics::AddError(const llvm::Instruction& instruction, llvm::StringRef message) {
  // Printing an instruction numbers its whole module, so do it only for entries that are kept.
  v1::Diagnostic& diagnostic = Add(v1::Diagnostic::ERROR, message);
  if (&diagnostic == &discarded_) return;
  *diagnostic.mutable_message() += Quote(llvm::formatv("{0}", instruction).str());
  Locate(diagnostic, *instruction.getFunction(), instruction.getDebugLoc());
}

absl::Status Diagnostics::Check() const {
  return has_error_ ? RejectedAsReported() : absl::OkStatus();
}

}  // namespace kiln
