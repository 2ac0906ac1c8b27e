#include "server/worker/incremental/planner.h"

#include "llvm/IR/Verifier.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/Path.h"
#include "llvm/Target/TargetMachine.h"
#include "proto/common/status.h"
#include "server/worker/compile/check_instrumentation.h"
#include "server/worker/compile/lean.h"
#include "server/worker/compile/reporter.h"
#include "server/worker/incremental/cuttable.h"
#include "server/worker/incremental/debug/merge.h"
#include "server/worker/incremental/emitter.h"
#include "server/worker/incremental/join/join.h"
#include "server/worker/incremental/report.h"
#include "server/worker/targets/target.h"

namespace kiln::incremental {
namespace {

// The process exits after its reply, so it need never pay to free this.
template <typename T, typename... Arguments>
T& MakeLeaked(Arguments&&... arguments) {
  auto object = std::make_unique<T>(std::forward<Arguments>(arguments)...);
  T& kept = *object;
  llvm::BuryPointer(std::move(object));
  return kept;
}

Emitter& EmitterFor(CutStrategy strategy, SymbolTable& table, UnitQueue& queue) {
  switch (strategy) {
    case CutStrategy::kSimplifyBottomUp:
      return MakeLeaked<SimplifyingEmitter>(table, queue);
    case CutStrategy::kCopyCallees:
      return MakeLeaked<CopyingEmitter>(table, queue);
  }
  llvm_unreachable("each strategy has a case");
}

Prelude PreludeFor(const Target& target, const SymbolTable& table) {
  Prelude prelude;
  *prelude.mutable_target() = AsMessage(target);
  prelude.set_ir(table.prelude());
  return prelude;
}

absl::Status MergeDwarf(join::JoinedObject& object, SymbolTable& table,
                        const llvm::TargetMachine& machine) {
  const JoinRules& rules = TargetInfo::Of(machine.getTargetTriple()).facts.join;
  debug::Options options = {
      .unit = *table.compile_unit(),
      .outline = table.outline(),
      .offset_relocation = rules.offset_relocation.value_or(0),
      .address_size = static_cast<uint8_t>(machine.getMCAsmInfo()->getCodePointerSize())};
  for (const Symbol& symbol : table.symbols()) {
    const auto* variable = dyn_cast<llvm::GlobalVariable>(symbol.value);
    if (variable == nullptr || !variable->hasDefinitiveInitializer() ||
        !(variable->isConstant() || symbol.is_unwritten))
      continue;
    llvm::SmallVector<llvm::DIGlobalVariableExpression*, 1> expressions;
    variable->getDebugInfo(expressions);
    if (expressions.size() == 1 && expressions[0]->getExpression()->getNumElements() == 0)
      options.values[expressions[0]->getVariable()] = variable->getInitializer();
  }
  return debug::Merge(object, options);
}

join::Options JoinOptions(const v1::CodegenOptions& codegen, SymbolTable& table,
                          const llvm::TargetMachine& machine) {
  const llvm::Module& module = table.module();
  const bool is_shared_library =
      machine.isPositionIndependent() && module.getPIELevel() == llvm::PIELevel::Default;
  join::Options options;
  options.rules = TargetInfo::Of(machine.getTargetTriple()).facts.join;
  options.source_name = llvm::sys::path::filename(module.getSourceFileName());
  options.separate_code = codegen.function_sections();
  options.separate_data = codegen.data_sections();
  options.named_sections = options.assembly_sections = table.assembly().sections();
  options.exported_labels = table.assembly().exported();
  for (const llvm::GlobalObject& object : module.global_objects()) {
    if (object.hasSection()) options.named_sections.insert(object.getSection());
    if (const auto* variable = dyn_cast<llvm::GlobalVariable>(&object)) {
      // From `#pragma clang section`.
      for (const llvm::Attribute attribute : variable->getAttributes()) {
        if (attribute.isStringAttribute() && attribute.getKindAsString().ends_with("-section"))
          options.named_sections.insert(attribute.getValueAsString());
      }
    }
  }
  if (table.compile_unit() != nullptr)
    options.finish = [&](join::JoinedObject& object) { return MergeDwarf(object, table, machine); };
  for (const Symbol& symbol : table.symbols()) {
    if (!symbol.original || (symbol.is_copied && symbol.name() == symbol.object_name)) continue;
    const llvm::GlobalValue& value = *symbol.value;
    const llvm::StringRef name = llvm::GlobalValue::dropLLVMManglingEscape(value.getName());
    if (symbol.is_local) {
      options.locals[name] = symbol.object_name;
    } else if (is_shared_library && !symbol.is_copied && value.isDSOLocal() &&
               value.canBenefitFromLocalAlias()) {
      options.bound_locally.insert(name);
    }
  }
  return options;
}

// Verifying takes as long as parsing, and each unit has been verified, whenever it was compiled.
// That leaves the functions that are in none. A whole compile will say what is wrong.
absl::Status VerifyLeftovers(SymbolTable& table) {
  for (const Symbol& symbol : table.symbols()) {
    if (symbol.IsFunctionDefinition() && !(symbol.original && symbol.original->definition.number) &&
        llvm::verifyFunction(*cast<llvm::Function>(symbol.value))) {
      return Uncuttable("it is not valid IR");
    }
  }
  return absl::OkStatus();
}

absl::Status Plan(const v1::CompileRequest& job, const UnitExchange& exchange,
                  const LoadedModule& loaded) {
  auto& table = MakeLeaked<SymbolTable>(loaded.module, loaded.machine, IsLean(job));
  RETURN_IF_ERROR(table.Build());
  if (!CheckInstrumentation(loaded.module).ok()) return Uncuttable("it asks for instrumentation");

  auto& queue = MakeLeaked<UnitQueue>(PreludeFor(loaded.target, table), exchange);
  Emitter& emitter =
      EmitterFor(TargetInfo::Of(loaded.target.triple).facts.cut_strategy, table, queue);
  ASSIGN_OR_RETURN(const auto emitted, emitter.Run());
  if (!loaded.is_verified) RETURN_IF_ERROR(VerifyLeftovers(table));

  loaded.start_phase(v1::CODEGEN);
  for (const UnitResult* result : emitted) {
    for (const std::string& name : result->survivors()) {
      if (const Symbol* used = table.FindByObjectName(name)) RETURN_IF_ERROR(CheckIsInlined(*used));
    }
  }
  AddReports(emitter.EarlierResults(), table, loaded);
  AddReports(emitted, table, loaded);
  std::vector<llvm::StringRef> objects;
  objects.reserve(emitted.size());
  for (const UnitResult* result : emitted) objects.emplace_back(result->report().outputs(0).data());
  return join::Join(objects, JoinOptions(job.codegen(), table, loaded.machine), loaded.object);
}

}  // namespace

ObjectMaker Planner(const v1::CompileRequest& job, UnitExchange exchange) {
  return [&job, exchange = std::move(exchange)](const LoadedModule& loaded) {
    return Plan(job, exchange, loaded);
  };
}

}  // namespace kiln::incremental
