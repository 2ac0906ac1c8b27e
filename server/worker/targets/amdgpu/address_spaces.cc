#include "server/worker/targets/amdgpu/address_spaces.h"

#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/AMDGPUAddrSpace.h"
#include "llvm/Support/FormatVariadic.h"

namespace kiln {
namespace {

// The pointers through which the instruction itself reads or writes.
llvm::SmallVector<const llvm::Value*, 2> AccessedPointers(const llvm::Instruction& instruction) {
  if (const auto* pointer = llvm::getLoadStorePointerOperand(&instruction)) return {pointer};
  if (const auto* update = dyn_cast<llvm::AtomicRMWInst>(&instruction))
    return {update->getPointerOperand()};
  if (const auto* swap = dyn_cast<llvm::AtomicCmpXchgInst>(&instruction))
    return {swap->getPointerOperand()};
  llvm::SmallVector<const llvm::Value*, 2> pointers;
  // Generic intrinsics such as memcpy and masked loads. The target's own take resources rightly.
  if (const auto* call = dyn_cast<llvm::IntrinsicInst>(&instruction);
      call != nullptr && !call->getCalledFunction()->isTargetIntrinsic() &&
      call->onlyAccessesArgMemory() && call->mayReadOrWriteMemory() &&
      !call->isAssumeLikeIntrinsic()) {
    for (const llvm::Value* argument : call->args()) {
      if (argument->getType()->isPtrOrPtrVectorTy()) pointers.push_back(argument);
    }
  }
  return pointers;
}

// An instruction or a constant expression.
bool MovesResource(const llvm::Value* value) {
  const auto* gep = dyn_cast<llvm::GEPOperator>(value);
  return gep != nullptr && gep->getPointerAddressSpace() == llvm::AMDGPUAS::BUFFER_RESOURCE;
}

}  // namespace

std::string CheckAddressSpaces(const llvm::Instruction& instruction) {
  constexpr char kResourceRemedy[] =
      "; cast it to address space 7, or use the llvm.amdgcn.raw.ptr.buffer intrinsics";
  const auto is_moved_constant = [](const llvm::Value* v) {
    return isa<llvm::Constant>(v) && MovesResource(v);
  };
  if (MovesResource(&instruction) ||
      llvm::any_of(instruction.operand_values(), is_moved_constant)) {
    return std::string(
               "getelementptr on a buffer resource (address space 8) would corrupt its "
               "descriptor") +
           kResourceRemedy;
  }
  for (const llvm::Value* pointer : AccessedPointers(instruction)) {
    const unsigned space = pointer->getType()->getPointerAddressSpace();
    if (space == llvm::AMDGPUAS::BUFFER_RESOURCE) {
      return llvm::formatv("a {0} cannot go through a buffer resource (address space 8){1}",
                           instruction.getOpcodeName(), kResourceRemedy);
    }
    if (space > llvm::AMDGPUAS::MAX_AMDGPU_ADDRESS) {
      return llvm::formatv(
          "AMDGPU has no address space {0}; use 0 (flat), 1 (global), 3 (LDS), 4 (constant) or 5 "
          "(private)",
          space);
    }
  }
  return "";
}

}  // namespace kiln
