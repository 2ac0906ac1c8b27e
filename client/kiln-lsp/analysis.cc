#include "client/kiln-lsp/analysis.h"

#include "client/support/function_text.h"
#include "client/support/notable_remarks.h"
#include "client/support/targets.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln::lsp {
namespace {

// Of bitcode. A smaller module compiles whole in about a quarter of a second.
constexpr size_t kLargeBytes = 128 << 10;

}  // namespace

Analyzer::Analyzer(const std::string& path, bool is_ir, const Settings& settings,
                   const Client& client)
    : path_(path),
      is_ir_(is_ir),
      settings_(settings),
      client_(client),
      front_end_(path, settings) {}

Analysis Analyzer::Analyze(const Buffers& buffers, const std::stop_token& stop) {
  Analysis analysis = {.file = ToUtf8(path_), .text = buffers.at(path_)};
  absl::StatusOr<v1::CompileResponse> reply =
      is_ir_ ? CompileIr(analysis.text->text(), stop) : CompileSource(buffers, analysis, stop);
  if (reply.ok()) {
    analysis.reply = *std::move(reply);
  } else if (!absl::IsNotFound(reply.status())) {
    analysis.status = reply.status();
  }
  return analysis;
}

absl::StatusOr<v1::CompileResponse> Analyzer::CompileIr(const std::string& text,
                                                        const std::stop_token& stop) const {
  const llvm::StringRef ir = text;
  if (ir.trim().empty()) return v1::CompileResponse();
  v1::CompileRequest request;
  request.add_inputs()->set_data(text);
  request.set_text_positions(true);
  const auto is_its_gpu = [&](const TargetFamily& family) {
    return family.is_gpu && ir.contains('"' + std::string(family.prefix) + '-');
  };
  // A request may not contradict its module.
  if (std::ranges::any_of(kTargetFamilies, is_its_gpu) && !ir.contains("\"target-cpu\""))
    request.mutable_target()->set_cpu(ToUtf8(settings_.gpu));
  Complete(request);
  return CompileWhole(std::move(request), stop);
}

absl::StatusOr<v1::CompileResponse> Analyzer::CompileSource(const Buffers& buffers,
                                                            Analysis& analysis,
                                                            const std::stop_token& stop) {
  ASSIGN_OR_RETURN(FrontEnd::Result source, front_end_.Run(buffers, stop));
  if (!source.errors.empty()) {
    v1::CompileResponse reply;
    reply.set_outcome(v1::CompileResponse::REJECTED);
    if (!settings_.no_front_end_errors)
      reply.mutable_diagnostics()->Assign(source.errors.begin(), source.errors.end());
    return reply;
  }
  v1::CompileRequest& request = source.request;
  Complete(request);
  if (!is_large_) {
    is_large_ = request.inputs(0).data().size() >= kLargeBytes &&
                request.pipeline().level() != v1::Pipeline::O0;
  }
  if (!*is_large_) return CompileWhole(std::move(request), stop);

  request.set_emit(v1::Output::OBJECT);
  request.set_incremental(true);
  ASSIGN_OR_RETURN(v1::CompileResponse reply, client_.Compile(request, {.stop = stop}));
  reply.clear_outputs();
  request.clear_incremental();
  if (reply.outcome() == v1::CompileResponse::COMPILED)
    analysis.for_assembly = std::make_shared<const v1::CompileRequest>(std::move(request));
  return reply;
}

void Analyzer::AddAssembly(Analysis& analysis, const std::stop_token& stop) const {
  v1::CompileRequest request = *analysis.for_assembly;
  request.set_emit(v1::Output::ASSEMBLY);
  if (absl::StatusOr<v1::CompileResponse> reply = client_.Compile(request, {.stop = stop});
      reply.ok()) {
    analysis.reply.mutable_outputs()->Swap(reply->mutable_outputs());
    analysis.for_assembly = nullptr;
  }
}

void Analyzer::Complete(v1::CompileRequest& request) const {
  request.mutable_inputs(0)->set_name(ToUtf8(path_));
  request.set_priority(v1::CompileRequest::INTERACTIVE);
  request.set_transient(true);
  v1::RemarkOptions& remarks = *request.mutable_remarks() = NotableRemarkOptions();
  if (!settings_.remarks.empty()) {
    for (std::string* filter :
         {remarks.mutable_passed(), remarks.mutable_missed(), remarks.mutable_analysis()}) {
      *filter = ToUtf8(settings_.remarks);
    }
  }
}

absl::StatusOr<v1::CompileResponse> Analyzer::CompileWhole(v1::CompileRequest request,
                                                           const std::stop_token& stop) const {
  request.set_emit(v1::Output::ASSEMBLY);
  ASSIGN_OR_RETURN(v1::CompileResponse reply, client_.Compile(request, {.stop = stop}));
  if (reply.outcome() != v1::CompileResponse::COMPILED || !LacksFigures(reply.statistics()))
    return reply;
  // LLVM cannot read some of its own assembly back, and then only an object has the figures.
  request.set_emit(v1::Output::OBJECT);
  ASSIGN_OR_RETURN(v1::CompileResponse measured, client_.Compile(request, {.stop = stop}));
  measured.mutable_outputs()->Swap(reply.mutable_outputs());
  return measured;
}

}  // namespace kiln::lsp
