#include "server/worker/targets/target_info.h"

namespace kiln {

// Each is defined in its own folder.
const TargetInfo& AmdgpuInfo();
const TargetInfo& RiscvInfo();

llvm::ArrayRef<const TargetInfo*> TargetInfo::All() {
  static const TargetInfo* const all[] = {&RiscvInfo(), &AmdgpuInfo()};
  return all;
}

const TargetInfo* TargetInfo::Find(const llvm::Triple& triple) {
  const llvm::StringRef architecture = llvm::Triple::getArchTypeName(triple.getArch());
  const auto* found = llvm::find_if(All(), [&](const TargetInfo* info) {
    return llvm::is_contained(info->facts.architectures, architecture);
  });
  return found == All().end() ? nullptr : *found;
}

bool UsesScalableVector(const llvm::Instruction& instruction) {
  return instruction.getType()->isScalableTy() ||
         llvm::any_of(instruction.operands(),
                      [](const llvm::Use& operand) { return operand->getType()->isScalableTy(); });
}

}  // namespace kiln
