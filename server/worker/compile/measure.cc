#include "server/worker/compile/measure.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineOptimizationRemarkEmitter.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Mangler.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "proto/common/text.h"
#include "server/worker/targets/amdgpu/kernel_metadata.h"
#include "server/worker/targets/amdgpu/occupancy_limits.h"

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

std::vector<FunctionSymbol> FunctionSymbols(const llvm::object::ELFObjectFileBase& object) {
  std::vector<FunctionSymbol> functions;
  for (const llvm::object::ELFSymbolRef symbol : object.symbols()) {
    const auto section = llvm::cantFail(symbol.getSection());
    const bool is_code = symbol.getELFType() == llvm::ELF::STT_FUNC ||
                         (object.getArch() == llvm::Triple::amdgcn &&
                          symbol.getELFType() == llvm::ELF::STT_AMDGPU_HSA_KERNEL);
    if (!is_code || section == object.section_end()) continue;
    functions.push_back({llvm::cantFail(symbol.getName()),
                         symbol.getSize(),
                         {section->getIndex(), llvm::cantFail(symbol.getValue())}});
  }
  std::ranges::sort(functions, {}, &FunctionSymbol::section_and_offset);
  return functions;
}

}  // namespace

v1::Statistics::IrSize MeasureIr(const llvm::Module& module) {
  v1::Statistics::IrSize size;
  for (const llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    size.set_functions(size.functions() + 1);
    size.set_blocks(size.blocks() + function.size());
    size.set_instructions(size.instructions() + function.getInstructionCount());
  }
  size.set_globals(
      llvm::count_if(module.globals(), [](const auto& g) { return !g.isDeclaration(); }));
  return size;
}

bool FunctionMeter::NeedsAnalysis(llvm::StringRef pass) { return pass == "kernel-resource-usage"; }

void FunctionMeter::Observe(const llvm::DiagnosticInfoOptimizationBase& remark) {
  const llvm::Function* function = &remark.getFunction();
  if (remark.getPassName() == "prologepilog" && remark.getRemarkName() == "StackSize") {
    Argument(remark, "NumStackBytes").getAsInteger(10, observed_[function].stack_bytes);
    const llvm::MachineBasicBlock* entry =
        llvm::cast<llvm::DiagnosticInfoMIROptimization>(remark).getBlock();
    observed_[function].dynamic_stack = entry->getParent()->getFrameInfo().hasVarSizedObjects();
  } else if (NeedsAnalysis(remark.getPassName()) && remark.getRemarkName() == "Occupancy") {
    observed_[function].occupancy = Argument(remark, "Occupancy");
  }
}

void FunctionMeter::Measure(llvm::StringRef object, const llvm::TargetMachine& machine,
                            v1::Statistics& statistics) const {
  const auto file = llvm::cantFail(
      llvm::object::ObjectFile::createELFObjectFile(llvm::MemoryBufferRef(object, "")));
  const auto& elf = llvm::cast<llvm::object::ELFObjectFileBase>(*file);
  const llvm::StringMap<v1::FunctionStatistics> kernels = ReadKernelMetadata(elf);

  // Only the back end's own mangler knows what it called a function that has no name.
  llvm::StringMap<const llvm::Function*> by_symbol;
  for (const llvm::Function* definition : llvm::make_first_range(observed_)) {
    llvm::SmallString<128> name;
    machine.getObjFileLowering()->getMangler().getNameWithPrefix(name, definition, false);
    by_symbol[name] = definition;
  }

  std::vector<KernelOccupancy> occupancies;
  for (const FunctionSymbol& symbol : FunctionSymbols(elf)) {
    // An alias was never observed, and is left out so that the sizes add up.
    const llvm::Function* definition = by_symbol.lookup(symbol.name);
    if (definition == nullptr) continue;
    const Observed& observed = observed_.at(definition);

    v1::FunctionStatistics& function = *statistics.add_functions();
    function = kernels.lookup(symbol.name);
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
    if (function.kernel()) occupancies.push_back({&function, definition, observed.occupancy});
  }
  SetOccupancies(occupancies, machine);
  for (const KernelOccupancy& occupancy : occupancies)
    SetOccupancyLimits(*occupancy.kernel, *occupancy.function, machine);
}

}  // namespace kiln
