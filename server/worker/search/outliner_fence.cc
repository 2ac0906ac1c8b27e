#include "server/worker/search/outliner_fence.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/MC/MCContext.h"

namespace kiln::search {
namespace {

class OutlinerFence final : public llvm::MachineFunctionPass {
 public:
  OutlinerFence() : MachineFunctionPass(id_) {}

  llvm::StringRef getPassName() const override { return "kiln-outliner-fence"; }

  // Only a sequence that returns can hold a call, and none can hold a label.
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (!function.getFunction().needsUnwindTableEntry() &&
        !function.getSubtarget().checkFeatures("+save-restore"))
      return false;
    const llvm::MCInstrDesc& label =
        function.getSubtarget().getInstrInfo()->get(llvm::TargetOpcode::ANNOTATION_LABEL);
    for (llvm::MachineBasicBlock& block : function) {
      if (!block.isReturnBlock()) continue;
      const auto last_call =
          std::find_if(block.rbegin(), block.rend(), [](const llvm::MachineInstr& instruction) {
            return instruction.isCall() && !instruction.isReturn();
          });
      if (last_call == block.rend()) continue;
      llvm::BuildMI(block, std::next(last_call.getReverse()), llvm::DebugLoc(), label)
          .addSym(function.getContext().createTempSymbol());
    }
    return true;
  }

 private:
  static inline char id_ = 0;
};

}  // namespace

llvm::Pass* CreateOutlinerFence() { return new OutlinerFence; }

}  // namespace kiln::search
