#include "server/worker/compile/measure.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineOptimizationRemarkEmitter.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Mangler.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"
#include "proto/common/text.h"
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
  const TargetInfo& info = TargetInfo::Of(machine.getTargetTriple());

  // Only the back end's own mangler knows what it called a function that has no name.
  llvm::StringMap<const llvm::Function*> by_symbol;
  for (const llvm::Function* definition : llvm::make_first_range(observed_)) {
    llvm::SmallString<128> name;
    machine.getObjFileLowering()->getMangler().getNameWithPrefix(name, definition, false);
    by_symbol[name] = definition;
  }

  std::vector<MeasuredFunction> measured;
  for (const FunctionSymbol& symbol : FunctionSymbols(elf, info)) {
    // An alias was never observed, and is left out so that the sizes add up.
    const llvm::Function* definition = by_symbol.lookup(symbol.name);
    if (definition == nullptr) continue;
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
}

}  // namespace kiln
