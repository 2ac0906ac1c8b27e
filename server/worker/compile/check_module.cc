#include "server/worker/compile/check_module.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

// What is wrong with the instruction as a call to an intrinsic, or "".
std::string CheckIntrinsic(const llvm::Instruction& instruction, const llvm::Triple& triple) {
  const auto* call = dyn_cast<llvm::CallBase>(&instruction);
  if (call == nullptr || call->getCalledFunction() == nullptr ||
      !call->getCalledFunction()->isIntrinsic())
    return "";
  const llvm::Function& callee = *call->getCalledFunction();
  if (callee.getIntrinsicID() == llvm::Intrinsic::not_intrinsic) {
    return llvm::formatv(
        "{0} is not an intrinsic that this LLVM knows; the module may come from a later one",
        callee.getName());
  }
  const llvm::StringRef family = callee.getName().split('.').second.split('.').first;
  if (!callee.isTargetIntrinsic() || family == llvm::Triple::getArchTypePrefix(triple.getArch())) {
    return "";
  }
  return llvm::formatv(
      "{0} is an intrinsic of another target than {1}; build the module's source for {1}",
      callee.getName(), triple.getArchName());
}

}  // namespace

absl::Status CheckModuleFitsTarget(const llvm::Module& module, const Target& target,
                                   Diagnostics& diagnostics) {
  const auto check = TargetInfo::Of(target.triple).MakeInstructionCheck(target);
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      std::string complaint = CheckIntrinsic(instruction, target.triple);
      if (complaint.empty()) complaint = check(instruction);
      if (!complaint.empty()) {
        diagnostics.AddError(instruction, complaint);
        break;  // The rest of the function would say the same again.
      }
    }
  }
  return diagnostics.Check();
}

}  // namespace kiln
