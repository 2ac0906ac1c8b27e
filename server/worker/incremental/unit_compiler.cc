#include "server/worker/incremental/unit_compiler.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "llvm/IR/Verifier.h"
#include "llvm/Support/SaveAndRestore.h"
#include "proto/common/status.h"
#include "server/worker/compile/emit.h"
#include "server/worker/compile/reporter.h"
#include "server/worker/compile/target_machine.h"
#include "server/worker/incremental/cuttable.h"
#include "server/worker/incremental/unit_module.h"
#include "server/worker/incremental/unit_passes.h"
#include "server/worker/targets/llvm_options.h"

namespace kiln::incremental {
namespace {

// Checks both the cutting and the input, which the planner may not have verified.
absl::Status Verify(const llvm::Module& module) {
  std::string report;
  llvm::raw_string_ostream stream(report);
  if (!llvm::verifyModule(module, &stream)) return absl::OkStatus();
  return Uncuttable("a unit is not valid on its own: " + llvm::StringRef(report).split('\n').first);
}

void GenerateCode(UnitModule& unit, llvm::TargetMachine& machine, Reporter& reporter,
                  OutputBudget& budget, v1::CompileResponse& report) {
  llvm::Module& module = unit.module();
  v1::Statistics& statistics = *report.mutable_statistics();
  unit.PrepareForBackEnd();
  *statistics.mutable_ir_after() = MeasureIr(module, Imports::kLeftOut);
  OutputBuffer object(budget);
  const FunctionMeter meter = reporter.RunMetered(
      *CreateBackEnd(machine, llvm::CodeGenFileType::ObjectFile, object, nullptr), module);
  if (!reporter.diagnostics().Check().ok()) return;
  meter.Measure(object.bytes(), machine, statistics);
  object.MoveTo(report, v1::Output::OBJECT);
}

}  // namespace

UnitCompiler::UnitCompiler(const v1::CompileRequest& settings, uint64_t max_output_bytes,
                           std::function<void()> on_output_limit)
    : settings_(settings),
      max_output_bytes_(max_output_bytes),
      on_output_limit_(std::move(on_output_limit)) {}

UnitCompiler::~UnitCompiler() = default;

absl::Status UnitCompiler::Compile(worker::UnitBatch batch, worker::BatchResults& results) {
  for (auto& [number, bytes] : *batch.mutable_parts()) parts_[number] = std::move(bytes);
  if (prelude_.empty()) RETURN_IF_ERROR(ApplyLlvmOptions(settings_.codegen()));
  for (const worker::Unit& unit : batch.units()) {
    Recipe recipe;
    if (!recipe.ParseFromString(unit.recipe())) return Uncuttable("a recipe is malformed");
    if (!machine_) RETURN_IF_ERROR(SetUp());
    ASSIGN_OR_RETURN(*results.add_results(), Compile(recipe, unit));
    // The machine keeps the addresses of what llvm.used lists, which a later global may have.
    if (llvm::is_contained(recipe.roles(), Recipe::RETAINED)) {
      passes_.reset();
      machine_.reset();
    }
  }
  return absl::OkStatus();
}

absl::Status UnitCompiler::SetUp() {
  Prelude prelude;
  if (!prelude.ParseFromString(parts_[0])) return Uncuttable("its prelude is malformed");
  prelude_ = prelude.ir();
  const Target target = AsTarget(prelude.target());
  llvm::LLVMContext context;
  UnitModule empty(context, prelude_, {}, {});
  ASSIGN_OR_RETURN(machine_, CreateTargetMachine(target, settings_, empty.module()));
  ASSIGN_OR_RETURN(passes_, UnitPasses::Create(settings_.pipeline(), *machine_));
  return absl::OkStatus();
}

absl::StatusOr<std::string> UnitCompiler::Compile(const Recipe& recipe, const worker::Unit& unit) {
  std::vector<llvm::StringRef> parts;
  for (const uint32_t number : unit.parts()) parts.emplace_back(parts_[number]);

  UnitResult result;
  v1::CompileResponse& report = *result.mutable_report();
  v1::Statistics& statistics = *report.mutable_statistics();
  OutputBudget budget(max_output_bytes_, on_output_limit_);
  // The back end leaves each function's floating-point options in the machine.
  const llvm::SaveAndRestore options(machine_->Options);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  Reporter reporter(report, budget, context);
  RETURN_IF_ERROR(reporter.Configure(settings_));
  UnitModule module(context, prelude_, recipe, parts);
  RETURN_IF_ERROR(Verify(module.module()));

  if (recipe.step() == Recipe::SIMPLIFY) {
    passes_->Simplify(module.module(), [&] { module.ImportFunctions(); }, statistics);
    RETURN_IF_ERROR(module.EncodeSimplified(result));
  } else {
    if (recipe.step() == Recipe::FINISH) passes_->Finish(module.module(), statistics);
    if (recipe.step() == Recipe::COMPILE) {
      passes_->Compile(module.module(), statistics);
      module.ListSurvivors(result);
    }
    if (reporter.diagnostics().Check().ok())
      GenerateCode(module, *machine_, reporter, budget, report);
    if (recipe.step() == Recipe::COMPILE) passes_->Advise(module.module(), statistics);
    if (recipe.step() == Recipe::FINISH && !report.outputs().empty())
      UnitModule::ListReferences(report.outputs(0).data(), result);
  }
  for (const v1::Diagnostic& diagnostic : report.diagnostics()) {
    if (diagnostic.severity() == v1::Diagnostic::ERROR)
      return Uncuttable("a unit did not compile: " +
                        llvm::StringRef(diagnostic.message()).split('\n').first);
  }
  reporter.remarks().Finish();
  if (report.transcript().entries().empty()) report.clear_transcript();
  if (statistics.ByteSizeLong() == 0) report.clear_statistics();
  if (report.ByteSizeLong() == 0) result.clear_report();

  // The counters are a map, and the cache's verify mode compares these bytes.
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    result.SerializeToCodedStream(&coded);
  }
  return bytes;
}

}  // namespace kiln::incremental
