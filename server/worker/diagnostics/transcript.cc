#include "server/worker/diagnostics/transcript.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/LLVMRemarkStreamer.h"
#include "llvm/Remarks/RemarkSerializer.h"
#include "llvm/Support/SourceMgr.h"
#include "proto/common/status.h"
#include "server/worker/diagnostics/diagnostics.h"

namespace kiln {
namespace {

using v1::Transcript;

template <typename Message>
void SetPosition(Message& message, const llvm::DiagnosticLocation& location) {
  if (!location.isValid()) return;
  Transcript::Position& position = *message.mutable_position();
  const llvm::StringRef file = location.getRelativePath();
  position.set_file(file.str());
  position.set_line(location.getLine());
  position.set_column(location.getColumn());
  // A location shows its folder only in front of its file.
  const std::string whole = location.getAbsolutePath();
  if (llvm::StringRef folder = whole; folder.consume_back(file)) position.set_folder(folder.str());
}

void Describe(const llvm::DiagnosticInfoOptimizationBase& remark, bool with_arguments,
              Transcript::Remark& described) {
  described.set_pass(remark.getPassName().str());
  described.set_name(remark.getRemarkName().str());
  described.set_is_verbose(remark.isVerbose());
  const std::string message = remark.getMsg();
  if (!with_arguments) return described.add_arguments()->set_value(message);
  size_t said = 0;
  for (const auto& argument : remark.getArgs()) {
    Transcript::Remark::Argument& part = *described.add_arguments();
    part.set_key(argument.Key);
    part.set_value(argument.Val);
    SetPosition(part, argument.Loc);
    part.set_is_extra(said >= message.size());
    said += argument.Val.size();
  }
}

void Describe(const llvm::DiagnosticInfoSrcMgr& info, Transcript::Entry& entry) {
  const llvm::SMDiagnostic& said = info.getSMDiag();
  entry.set_message(said.getMessage().str());
  entry.set_cookie(info.getLocCookie());
  Transcript::Assembly& assembly = *entry.mutable_assembly();
  assembly.set_is_inline(info.isInlineAsmDiag());
  assembly.set_name(said.getFilename().str());
  const llvm::SourceMgr* sources = said.getSourceMgr();
  const unsigned id = sources == nullptr ? 0 : sources->FindBufferContainingLoc(said.getLoc());
  if (id == 0) return;
  const llvm::MemoryBuffer& buffer = *sources->getMemoryBuffer(id);
  assembly.set_name(buffer.getBufferIdentifier().str());
  assembly.set_text(buffer.getBuffer().str());
  assembly.set_offset(said.getLoc().getPointer() - buffer.getBufferStart());
  for (const auto& [begin, end] : said.getRanges()) {
    assembly.add_ranges(begin);
    assembly.add_ranges(end);
  }
}

void DescribeOther(const llvm::DiagnosticInfo& info, Transcript::Entry& entry) {
  entry.set_printed(Printed(info));
  if (const auto* assembler = dyn_cast<llvm::DiagnosticInfoSrcMgr>(&info)) {
    Describe(*assembler, entry);
  } else if (const auto* assembly = dyn_cast<llvm::DiagnosticInfoInlineAsm>(&info)) {
    entry.set_message(assembly->getMsgStr().str());
    entry.set_cookie(assembly->getLocCookie());
  } else if (const auto* call = dyn_cast<llvm::DiagnosticInfoDontCall>(&info)) {
    entry.set_function(call->getFunctionName().str());
    entry.set_message(call->getNote().str());
    entry.set_cookie(call->getLocCookie());
  } else if (const auto* unsupported = dyn_cast<llvm::DiagnosticInfoUnsupported>(&info)) {
    entry.set_message(unsupported->getMessage().str());
  } else if (const auto* resource = dyn_cast<llvm::DiagnosticInfoResourceLimit>(&info)) {
    entry.mutable_resource()->set_name(resource->getResourceName());
    entry.mutable_resource()->set_size(resource->getResourceSize());
    entry.mutable_resource()->set_limit(resource->getResourceLimit());
  }
}

// Passes build every remark once a context has a streamer. The front end's own saves them.
struct DroppingSerializer final : llvm::remarks::RemarkSerializer {
  DroppingSerializer() : RemarkSerializer(llvm::remarks::Format::YAML, llvm::nulls()) {}
  void emit(const llvm::remarks::Remark&) override {}
  std::unique_ptr<llvm::remarks::MetaSerializer> metaSerializer(llvm::raw_ostream&,
                                                                llvm::StringRef) override {
    return nullptr;
  }
};

}  // namespace

absl::Status Transcriber::Start(const v1::FrontEnd& front_end, llvm::LLVMContext& context) {
  RETURN_IF_ERROR(filter_.Configure(front_end.passed(), front_end.missed(), front_end.analysis()));
  response_.mutable_transcript();
  saves_remarks_ = front_end.saves_remarks();
  if (saves_remarks_) {
    context.setMainRemarkStreamer(
        std::make_unique<llvm::remarks::RemarkStreamer>(std::make_unique<DroppingSerializer>()));
    context.setLLVMRemarkStreamer(
        std::make_unique<llvm::LLVMRemarkStreamer>(*context.getMainRemarkStreamer()));
  }
  return absl::OkStatus();
}

void Transcriber::Add(const llvm::DiagnosticInfo& info, bool is_unasked) {
  if (!response_.has_transcript()) return;
  Transcript::Entry entry;
  if (const auto* remark = dyn_cast<llvm::DiagnosticInfoOptimizationBase>(&info)) {
    const bool is_printed = info.getSeverity() != llvm::DS_Remark || filter_.Wants(*remark) ||
                            remark->getPassName() == llvm::OptimizationRemarkAnalysis::AlwaysPrint;
    if (!is_printed && (!saves_remarks_ || is_unasked)) return;
    Describe(*remark, saves_remarks_, *entry.mutable_remark());
  } else {
    DescribeOther(info, entry);
  }
  entry.set_kind(info.getKind());
  entry.set_severity(info.getSeverity());
  if (const auto* located = AsLocated(info)) {
    entry.set_function(located->getFunction().getName().str());
    SetPosition(entry, located->getLocation());
  }
  Add(std::move(entry));
}

void Transcriber::Add(v1::Transcript::Entry entry) {
  budget_.Spend(entry.ByteSizeLong());
  *response_.mutable_transcript()->add_entries() = std::move(entry);
}

}  // namespace kiln
