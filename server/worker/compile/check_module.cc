#include "server/worker/compile/check_module.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/AMDGPUAddrSpace.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

// What is wrong with an instruction, or "".
using Complaint = std::string;

Complaint CheckIntrinsic(const llvm::Function& callee, const llvm::Triple& triple) {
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

bool UsesScalableVector(const llvm::Instruction& instruction) {
  return instruction.getType()->isScalableTy() ||
         llvm::any_of(instruction.operands(),
                      [](const llvm::Use& operand) { return operand->getType()->isScalableTy(); });
}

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

Complaint CheckAddressSpaces(const llvm::Instruction& instruction) {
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

class Checker {
 public:
  explicit Checker(const Target& target) : target_(target) {}

  Complaint Check(const llvm::Instruction& instruction) {
    if (const auto* call = dyn_cast<llvm::CallBase>(&instruction)) {
      if (const llvm::Function* callee = call->getCalledFunction();
          callee && callee->isIntrinsic()) {
        if (Complaint complaint = CheckIntrinsic(*callee, target_.triple); !complaint.empty()) {
          return complaint;
        }
      }
    }
    if (UsesScalableVector(instruction)) {
      if (target_.triple.isAMDGCN())
        return "AMDGPU has no scalable vectors; use vectors of a fixed length";
      if (!HasVectorUnit(*instruction.getFunction())) {
        return "a scalable vector needs the vector extension; add +v to the features";
      }
    }
    return target_.triple.isAMDGCN() ? CheckAddressSpaces(instruction) : "";
  }

 private:
  bool HasVectorUnit(const llvm::Function& function) {
    const llvm::Attribute cpu = function.getFnAttribute("target-cpu");
    const llvm::Attribute features = function.getFnAttribute("target-features");
    const auto [entry, is_new] =
        has_vector_unit_.try_emplace({cpu.getRawPointer(), features.getRawPointer()});
    if (is_new) {
      const auto expanded = Architecture(target_.triple)
                                .Expand(cpu.isValid() ? cpu.getValueAsString() : target_.cpu,
                                        features.isValid() ? features.getValueAsString().str()
                                                           : llvm::join(target_.features, ","));
      entry->second = IsEnabled(*expanded, "zve32x");
    }
    return entry->second;
  }

  const Target& target_;
  llvm::DenseMap<std::pair<void*, void*>, bool> has_vector_unit_;
};

}  // namespace

absl::Status CheckModuleFitsTarget(const llvm::Module& module, const Target& target,
                                   Diagnostics& diagnostics) {
  Checker checker(target);
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      if (const Complaint complaint = checker.Check(instruction); !complaint.empty()) {
        diagnostics.AddError(instruction, complaint);
        break;  // The rest of the function would say the same again.
      }
    }
  }
  return diagnostics.Check();
}

}  // namespace kiln
