#include "server/worker/diagnostics/remarks.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/LLVMRemarkStreamer.h"
#include "proto/common/text.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

absl::StatusOr<std::optional<llvm::Regex>> ParseFilter(const std::string& pattern) {
  if (pattern.empty()) return std::nullopt;
  llvm::Regex filter(pattern);
  if (std::string error; !filter.isValid(error)) {
    return WrongRequest(
        "the remark filter '{0}' is not a regular expression: {1}; '.*' matches every pass",
        pattern, error);
  }
  return filter;
}

v1::Remark::Kind KindOf(const llvm::DiagnosticInfoOptimizationBase& remark) {
  if (remark.isPassed()) return v1::Remark::PASSED;
  return remark.isMissed() ? v1::Remark::MISSED : v1::Remark::ANALYSIS;
}

template <typename Message>
void SetPosition(Message& message, const llvm::DiagnosticLocation& location) {
  if (!location.isValid()) return;
  message.set_file(ToUtf8(location.getRelativePath()));
  message.set_line(location.getLine());
  message.set_column(location.getColumn());
}

v1::Remark ToMessage(const llvm::DiagnosticInfoOptimizationBase& remark) {
  v1::Remark message;
  message.set_kind(KindOf(remark));
  message.set_pass(remark.getPassName().str());
  message.set_name(ToUtf8(remark.getRemarkName()));
  message.set_function(ToUtf8(remark.getFunction().getName()));
  message.set_message(ToUtf8(remark.getMsg()));
  SetPosition(message, remark.getLocation());
  for (const auto& argument : remark.getArgs()) {
    v1::Remark::Argument& part = *message.add_arguments();
    part.set_key(ToUtf8(argument.Key));
    part.set_value(ToUtf8(argument.Val));
    SetPosition(part, argument.Loc);
  }
  return message;
}

}  // namespace

absl::Status RemarkFilter::Configure(const std::string& passed, const std::string& missed,
                                     const std::string& analysis) {
  ASSIGN_OR_RETURN(passed_, ParseFilter(passed));
  ASSIGN_OR_RETURN(missed_, ParseFilter(missed));
  ASSIGN_OR_RETURN(analysis_, ParseFilter(analysis));
  return absl::OkStatus();
}

bool RemarkFilter::Wants(v1::Remark::Kind kind, llvm::StringRef pass) const {
  // LLVM's mark on the reasons why a pragma could not be obeyed.
  if (pass == llvm::OptimizationRemarkAnalysis::AlwaysPrint) return WantsAny();
  const auto& filter = kind == v1::Remark::PASSED   ? passed_
                       : kind == v1::Remark::MISSED ? missed_
                                                    : analysis_;
  return filter && filter->match(pass);
}

bool RemarkFilter::Wants(const llvm::DiagnosticInfoOptimizationBase& remark) const {
  return Wants(KindOf(remark), remark.getPassName());
}

absl::Status Remarks::Configure(const v1::RemarkOptions& options) {
  RETURN_IF_ERROR(filter_.Configure(options.passed(), options.missed(), options.analysis()));
  limit_ = options.limit();
  if (options.yaml()) {
    yaml_streamer_ = std::make_unique<llvm::remarks::RemarkStreamer>(
        llvm::cantFail(llvm::remarks::createRemarkSerializer(llvm::remarks::Format::YAML, yaml_)));
  }
  return absl::OkStatus();
}

void Remarks::Add(const llvm::DiagnosticInfoOptimizationBase& remark) {
  if (!filter_.Wants(remark)) return;
  if (yaml_streamer_) llvm::LLVMRemarkStreamer(*yaml_streamer_).emit(remark);
  // clang saves a verbose remark, but prints it only beside a profile.
  if (remark.isVerbose()) return;
  IsFull() ? AddDropped(1) : Add(ToMessage(remark));
}

void Remarks::Add(v1::Remark remark) {
  if (IsFull()) return AddDropped(1);
  budget_.Spend(remark.ByteSizeLong());
  *response_.add_remarks() = std::move(remark);
}

void Remarks::AddDropped(uint32_t count) {
  response_.set_remarks_dropped(response_.remarks_dropped() + count);
}

void Remarks::Finish() {
  if (!yaml_streamer_) return;
  yaml_streamer_->releaseSerializer();
  yaml_.MoveTo(response_, v1::Output::REMARKS_YAML);
}

}  // namespace kiln
