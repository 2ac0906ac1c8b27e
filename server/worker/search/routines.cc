#include "server/worker/search/routines.h"

#include "llvm/CodeGen/AsmPrinter.h"
#include "llvm/CodeGen/AsmPrinterHandler.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCStreamer.h"
#include "server/worker/targets/assemble.h"
#include "server/worker/targets/target_info.h"

namespace kiln::search {
namespace {

class RoutineWriter final : public llvm::AsmPrinterHandler {
 public:
  explicit RoutineWriter(llvm::AsmPrinter& printer) : printer_(printer) {}

  void beginFunction(const llvm::MachineFunction*) override {}
  void endFunction(const llvm::MachineFunction*) override {}

  void endModule() override {
    const llvm::TargetMachine& machine = printer_.TM;
    const bool has_frames =
        printer_.getModuleCFISectionType() != llvm::AsmPrinter::CFISection::None;
    for (const Routine& routine :
         TargetInfo::Of(machine.getTargetTriple()).Routines(machine, has_frames)) {
      bool is_called = false;
      bool is_defined = false;
      for (const std::string& name : routine.symbols) {
        const llvm::MCSymbol* symbol = printer_.OutContext.lookupSymbol(name);
        is_called |= symbol != nullptr;
        is_defined |= symbol != nullptr && symbol->isDefined();
      }
      if (is_called && !is_defined)
        AppendAssembly(routine.assembly, machine, *printer_.OutStreamer);
    }
  }

 private:
  llvm::AsmPrinter& printer_;
};

}  // namespace

void DropUnprofitableSharing(llvm::MutableArrayRef<Choice> choices, const SearchSpace& space,
                             const llvm::TargetMachine& machine) {
  const auto shares_code = [&](const v1::Search::Gain& gain) {
    return std::ranges::find(space.settings, gain.setting(), &SearchSetting::name)->shares_code;
  };
  for (const Routine& routine :
       TargetInfo::Of(machine.getTargetTriple()).Routines(machine, /*has_frames=*/false)) {
    std::vector<Finding*> users;
    int64_t saved = 0;
    for (auto& [function, finding] : choices) {
      const auto gain = llvm::find_if(finding.gains(), shares_code);
      const auto& called = finding.undefined_symbols();
      if (gain == finding.gains().end() ||
          std::ranges::find_first_of(called, routine.symbols) == called.end())
        continue;
      users.push_back(&finding);
      saved += gain->code_bytes();
    }
    if (std::cmp_greater(saved, routine.bytes)) continue;
    for (Finding* user : users)
      user->mutable_gains()->erase(llvm::find_if(user->gains(), shares_code));
  }
}

void DefineRoutines(llvm::AsmPrinter& printer) {
  printer.addAsmPrinterHandler(std::make_unique<RoutineWriter>(printer));
}

}  // namespace kiln::search
