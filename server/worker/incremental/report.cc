#include "server/worker/incremental/report.h"

#include "server/worker/compile/reporter.h"
#include "server/worker/incremental/restorer.h"
#include "server/worker/targets/target.h"
#include "server/worker/targets/target_info.h"

namespace kiln::incremental {
namespace {

class ReportMerger {
 public:
  ReportMerger(SymbolTable& table, const LoadedModule& loaded)
      : loaded_(loaded),
        restorer_(table),
        has_copies_(TargetInfo::Of(loaded.target.triple).facts.cut_strategy ==
                    CutStrategy::kCopyCallees) {}

  void Add(v1::CompileResponse& report) {
    ++unit_;
    for (v1::Diagnostic& diagnostic : *report.mutable_diagnostics()) {
      restorer_.Restore(diagnostic);
      if (diagnostic.function().empty() || IsNew(diagnostic))
        loaded_.reporter.diagnostics().Add(diagnostic);
    }
    for (v1::Transcript::Entry& entry : *report.mutable_transcript()->mutable_entries()) {
      restorer_.Restore(entry);
      if (IsNew(entry)) loaded_.reporter.transcriber().Add(std::move(entry));
    }
    Remarks& remarks = loaded_.reporter.remarks();
    for (v1::Remark& remark : *report.mutable_remarks()) {
      restorer_.Restore(remark);
      if (IsNew(remark)) remarks.Add(std::move(remark));
    }
    remarks.AddDropped(report.remarks_dropped());
    for (const v1::Output& output : report.outputs()) {
      if (output.kind() == v1::Output::REMARKS_YAML)
        remarks.AddYaml(restorer_.RestoreYaml(output.data()));
    }
    if (report.has_statistics()) Add(*report.mutable_statistics());
  }

 private:
  void Add(v1::Statistics& unit) {
    v1::Statistics& total = loaded_.statistics;
    for (v1::FunctionStatistics& function : *unit.mutable_functions()) {
      restorer_.Restore(function);
      *total.add_functions() = std::move(function);
    }
    for (const auto& [name, count] : unit.counters()) (*total.mutable_counters())[name] += count;
    v1::Statistics::IrSize& size = *total.mutable_ir_after();
    size.set_functions(size.functions() + unit.ir_after().functions());
    size.set_blocks(size.blocks() + unit.ir_after().blocks());
    size.set_instructions(size.instructions() + unit.ir_after().instructions());
    size.set_globals(size.globals() + unit.ir_after().globals());
  }

  // Units that have a copy of one function all say the same of it.
  bool IsNew(const google::protobuf::MessageLite& message) {
    return !has_copies_ ||
           first_said_.try_emplace(message.SerializeAsString(), unit_).first->second == unit_;
  }

  const LoadedModule& loaded_;
  const Restorer restorer_;
  const bool has_copies_;
  llvm::StringMap<uint32_t> first_said_;
  uint32_t unit_ = 0;
};

}  // namespace

void AddReports(llvm::ArrayRef<UnitResult*> results, SymbolTable& table,
                const LoadedModule& loaded) {
  ReportMerger merger(table, loaded);
  for (UnitResult* result : results) {
    if (result->has_report()) merger.Add(*result->mutable_report());
  }
}

}  // namespace kiln::incremental
