#include "server/worker/compile/measure.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineOptimizationRemarkEmitter.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Mangler.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"
#include "proto/common/kernel_rules.h"
#include "proto/common/text.h"
#include "server/worker/compile/excerpt.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

uint32_t Saturate(uint64_t value) { return std::min<uint64_t>(value, UINT32_MAX); }

llvm::StringRef Argument(const llvm::DiagnosticInfoOptimizationBase& remark, llvm::StringRef key) {
  for (const auto& argument : remark.getArgs()) {
    if (argument.Key == key) return argument.Val;
  }
  return "";
}

struct FunctionSymbol {
  llvm::StringRef name;
  uint64_t size;
  std::pair<uint64_t, uint64_t> section_and_offset;
};

std::vector<FunctionSymbol> FunctionSymbols(const llvm::object::ELFObjectFileBase& object,
                                            const TargetInfo& info) {
  std::vector<FunctionSymbol> functions;
  for (const llvm::object::ELFSymbolRef symbol : object.symbols()) {
    const auto section = llvm::cantFail(symbol.getSection());
    const bool is_code = symbol.getELFType() == llvm::ELF::STT_FUNC ||
                         symbol.getELFType() == info.facts.kernel_symbol_type;
    if (!is_code || section == object.section_end()) continue;
    functions.push_back({llvm::cantFail(symbol.getName()),
                         symbol.getSize(),
                         {section->getIndex(), llvm::cantFail(symbol.getValue())}});
  }
  std::ranges::sort(functions, {}, &FunctionSymbol::section_and_offset);
  return functions;
}

// The registers that the allocator has so far stored to slots of vector or of scalar registers.
uint32_t CountSpills(const llvm::MachineFunction& function, bool scalar) {
  constexpr int kRegisterBytes = 4;
  const llvm::MachineFrameInfo& frame = function.getFrameInfo();
  uint32_t spills = 0;
  for (const llvm::MachineBasicBlock& block : function) {
    for (const llvm::MachineInstr& instruction : block) {
      if (int slot = 0;
          function.getSubtarget().getInstrInfo()->isStoreToStackSlot(instruction, slot) &&
          frame.isSpillSlotObjectIndex(slot) &&
          (frame.getStackID(slot) == llvm::TargetStackID::SGPRSpill) == scalar) {
        spills += frame.getObjectSize(slot) / kRegisterBytes;
      }
    }
  }
  return spills;
}

std::vector<v1::FunctionStatistics::Variable> LocalsInMemory(
    const llvm::MachineFunction& function) {
  llvm::DenseMap<int, llvm::StringRef> names;
  for (const auto& variable : function.getInStackSlotVariableDbgInfo())
    names.try_emplace(variable.getStackSlot(), variable.Var->getName());
  std::vector<v1::FunctionStatistics::Variable> locals;
  const llvm::MachineFrameInfo& frame = function.getFrameInfo();
  for (int slot = 0; slot < frame.getObjectIndexEnd(); ++slot) {
    const llvm::AllocaInst* local = frame.getObjectAllocation(slot);
    if (local == nullptr || frame.isDeadObjectIndex(slot) || frame.getObjectSize(slot) <= 0)
      continue;
    llvm::StringRef name = names.lookup(slot);
    for (const llvm::DbgVariableRecord* record : llvm::at::getDVRAssignmentMarkers(local))
      name = record->getVariable()->getName();
    // Passes add suffixes, as in "a.i" or "a.sroa.0".
    if (name.empty()) name = local->getName().split('.').first;
    locals.emplace_back().set_name(ToUtf8(name));
    locals.back().set_bytes(Saturate(frame.getObjectSize(slot)));
  }
  return locals;
}

const llvm::MachineFunction& FunctionOf(const llvm::DiagnosticInfoOptimizationBase& remark) {
  return *llvm::cast<llvm::DiagnosticInfoMIROptimization>(remark).getBlock()->getParent();
}

}  // namespace

v1::Statistics::IrSize MeasureIr(const llvm::Module& module, Imports imports) {
  v1::Statistics::IrSize size;
  for (const llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    size.set_functions(size.functions() + 1);
    size.set_blocks(size.blocks() + function.size());
    size.set_instructions(size.instructions() + function.getInstructionCount());
  }
  size.set_globals(llvm::count_if(module.globals(), [&](const llvm::GlobalVariable& global) {
    return imports == Imports::kCounted ? !global.isDeclaration()
                                        : !global.isDeclarationForLinker();
  }));
  return size;
}

bool FunctionMeter::IsOnlyOnRequest(llvm::StringRef pass) {
  return pass == "kernel-resource-usage";
}

bool FunctionMeter::NeedsAnalysis(llvm::StringRef pass) const {
  return has_kernels_ && (IsOnlyOnRequest(pass) || pass == "regalloc");
}

void FunctionMeter::Observe(const llvm::DiagnosticInfoOptimizationBase& remark) {
  const llvm::Function* function = &remark.getFunction();
  if (remark.getPassName() == "prologepilog" && remark.getRemarkName() == "StackSize") {
    Observed& observed = observed_[function];
    Argument(remark, "NumStackBytes").getAsInteger(10, observed.stack_bytes);
    observed.dynamic_stack = FunctionOf(remark).getFrameInfo().hasVarSizedObjects();
    if (has_kernels_) observed.locals = LocalsInMemory(FunctionOf(remark));
  } else if (IsOnlyOnRequest(remark.getPassName()) && remark.getRemarkName() == "Occupancy") {
    observed_[function].occupancy = Argument(remark, "Occupancy");
  } else if (has_kernels_ && remark.getRemarkName() == "SpillReloadCopies") {
    // Each kind of register has an allocator of its own.
    Observed& observed = observed_[function];
    observed.vgpr_spills = std::max(observed.vgpr_spills, CountSpills(FunctionOf(remark), false));
    observed.sgpr_spills = std::max(observed.sgpr_spills, CountSpills(FunctionOf(remark), true));
  }
}

void FunctionMeter::AddCallees(const llvm::Function& kernel,
                               v1::FunctionStatistics& figures) const {
  for (const llvm::Function* function : WithCallees(kernel)) {
    const auto found = observed_.find(function);
    if (found == observed_.end() || (function != &kernel && function->hasKernelCallingConv()))
      continue;
    const Observed& observed = found->second;
    figures.mutable_scratch_variables()->Add(observed.locals.begin(), observed.locals.end());
    if (function == &kernel) continue;
    figures.set_vgpr_spills(figures.vgpr_spills() + observed.vgpr_spills);
    figures.set_sgpr_spills(figures.sgpr_spills() + observed.sgpr_spills);
  }
  TrimScratchVariables(figures);
}

void FunctionMeter::Measure(llvm::StringRef object, const llvm::TargetMachine& machine,
                            v1::Statistics& statistics) const {
  const auto file = llvm::cantFail(
      llvm::object::ObjectFile::createELFObjectFile(llvm::MemoryBufferRef(object, "")));
  const auto& elf = llvm::cast<llvm::object::ELFObjectFileBase>(*file);
  const TargetInfo& info = TargetInfo::Of(machine.getTargetTriple());

  // Only the back end's own mangler knows what it called a function that has no name.
  llvm::StringMap<const llvm::Function*> by_symbol;
  for (const llvm::Function* definition : llvm::make_first_range(observed_)) {
    llvm::SmallString<128> name;
    machine.getObjFileLowering()->getMangler().getNameWithPrefix(name, definition, false);
    by_symbol[name] = definition;
  }

  const std::vector<FunctionSymbol> symbols = FunctionSymbols(elf, info);
  llvm::DenseSet<std::pair<uint64_t, uint64_t>> listed;
  for (const FunctionSymbol& symbol : symbols) {
    if (by_symbol.contains(symbol.name)) listed.insert(symbol.section_and_offset);
  }
  std::vector<MeasuredFunction> measured;
  for (const FunctionSymbol& symbol : symbols) {
    const llvm::Function* definition = by_symbol.lookup(symbol.name);
    if (definition == nullptr) {
      // Outlined code and assembly were never observed. An alias is left out, so that sizes add up.
      if (symbol.size == 0 || !listed.insert(symbol.section_and_offset).second) continue;
      v1::FunctionStatistics& function = *statistics.add_functions();
      function.set_name(ToUtf8(symbol.name));
      function.set_code_bytes(Saturate(symbol.size));
      continue;
    }
    const Observed& observed = observed_.at(definition);

    v1::FunctionStatistics& function = *statistics.add_functions();
    function.set_name(ToUtf8(definition->hasName()
                                 ? llvm::GlobalValue::dropLLVMManglingEscape(definition->getName())
                                 : symbol.name));
    function.set_code_bytes(Saturate(symbol.size));
    function.set_stack_bytes(Saturate(observed.stack_bytes));
    if (observed.dynamic_stack) function.set_dynamic_stack(true);
    if (const llvm::DISubprogram* source = definition->getSubprogram()) {
      function.set_file(ToUtf8(source->getFilename()));
      function.set_line(source->getLine());
    }
    measured.push_back({&function, definition, symbol.name, observed.occupancy});
  }
  info.Measure(elf, measured, machine);
  for (const MeasuredFunction& function : measured) {
    if (function.statistics->kernel()) AddCallees(*function.function, *function.statistics);
  }
}

}  // namespace kiln
