#include "server/worker/incremental/report.h"

#include "absl/strings/str_replace.h"
#include "proto/common/text.h"
#include "server/worker/compile/reporter.h"
#include "server/worker/incremental/stable_names.h"

namespace kiln::incremental {
namespace {

class ReportMerger {
 public:
  ReportMerger(SymbolTable& table, const LoadedModule& loaded) : loaded_(loaded) {
    for (const Symbol& symbol : table.symbols()) {
      if (symbol.is_local && symbol.IsFunctionDefinition() && symbol.name() != symbol.input_name)
        input_names_[ToUtf8(symbol.name())] = ToUtf8(symbol.input_name);
    }
  }

  void Add(v1::CompileResponse& report) {
    ++unit_;
    for (v1::Diagnostic& diagnostic : *report.mutable_diagnostics()) {
      Restore(*diagnostic.mutable_function());
      Restore(*diagnostic.mutable_message());
      if (IsNew(diagnostic)) loaded_.reporter.diagnostics().Add(diagnostic);
    }
    for (v1::Transcript::Entry& entry : *report.mutable_transcript()->mutable_entries()) {
      for (std::string* text :
           {entry.mutable_function(), entry.mutable_message(), entry.mutable_printed()})
        Restore(*text);
      if (entry.has_remark()) {
        for (auto& part : *entry.mutable_remark()->mutable_arguments())
          Restore(*part.mutable_value());
      }
      if (IsNew(entry)) loaded_.reporter.transcriber().Add(std::move(entry));
    }
    Remarks& remarks = loaded_.reporter.remarks();
    for (v1::Remark& remark : *report.mutable_remarks()) {
      Restore(*remark.mutable_function());
      Restore(*remark.mutable_message());
      for (auto& argument : *remark.mutable_arguments()) Restore(*argument.mutable_value());
      if (IsNew(remark)) remarks.Add(std::move(remark));
    }
    remarks.AddDropped(report.remarks_dropped());
    for (v1::Output& output : *report.mutable_outputs()) {
      if (output.kind() != v1::Output::REMARKS_YAML) continue;
      Restore(*output.mutable_data());
      remarks.AddYaml(output.data());
    }
    if (report.has_statistics()) Add(*report.mutable_statistics());
  }

 private:
  void Add(v1::Statistics& unit) {
    v1::Statistics& total = loaded_.statistics;
    for (v1::FunctionStatistics& function : *unit.mutable_functions()) {
      Restore(*function.mutable_name());
      *total.add_functions() = std::move(function);
    }
    for (const auto& [name, count] : unit.counters()) (*total.mutable_counters())[name] += count;
    v1::Statistics::IrSize& size = *total.mutable_ir_after();
    size.set_functions(size.functions() + unit.ir_after().functions());
    size.set_blocks(size.blocks() + unit.ir_after().blocks());
    size.set_instructions(size.instructions() + unit.ir_after().instructions());
    size.set_globals(size.globals() + unit.ir_after().globals());
  }

  void Restore(std::string& text) const {
    if (const auto whole = input_names_.find(text); whole != input_names_.end()) {
      text = whole->second;
    } else if (text.find(kNumberedMark) != std::string::npos) {
      absl::StrReplaceAll(input_names_, &text);
    }
  }

  // Units that have a copy of one function all say the same of it.
  bool IsNew(const google::protobuf::MessageLite& message) {
    return first_said_.try_emplace(message.SerializeAsString(), unit_).first->second == unit_;
  }

  const LoadedModule& loaded_;
  std::map<std::string, std::string> input_names_;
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
