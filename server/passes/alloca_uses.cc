#include "server/passes/alloca_uses.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/IR/IntrinsicInst.h"

namespace kiln::passes {
namespace {

bool ComesBefore(const Access& a, const Access& b) {
  if (a.instruction == b.instruction) return a.operand < b.operand;
  const llvm::BasicBlock* a_block = a.instruction->getParent();
  const llvm::BasicBlock* b_block = b.instruction->getParent();
  return a_block == b_block ? a.instruction->comesBefore(b.instruction)
                            : a_block->getNumber() < b_block->getNumber();
}

}  // namespace

std::optional<Access> AsAccess(const llvm::Use& use) {
  auto* user = llvm::cast<llvm::Instruction>(use.getUser());
  const unsigned operand = use.getOperandNo();
  if (!use->getType()->isPointerTy() || user->isVolatile() || user->isAtomic()) return std::nullopt;

  if (auto* call = llvm::dyn_cast<llvm::MemIntrinsic>(user)) {
    const auto* length = llvm::dyn_cast<llvm::ConstantInt>(call->getLength());
    if (operand > 1 || length == nullptr || length->isZero()) return std::nullopt;
    return Access{user,
                  operand,
                  nullptr,
                  length->getLimitedValue(),
                  call->getParamAlign(operand).valueOrOne(),
                  /*writes=*/operand == 0};
  }

  const bool writes = llvm::isa<llvm::StoreInst>(user);
  if (writes ? operand != llvm::StoreInst::getPointerOperandIndex()
             : !llvm::isa<llvm::LoadInst>(user)) {
    return std::nullopt;
  }
  llvm::Type* type = llvm::getLoadStoreType(user);
  const llvm::TypeSize size = user->getDataLayout().getTypeStoreSize(type);
  if (size.isScalable() || size.isZero()) return std::nullopt;
  return Access{user,  operand, type, size.getFixedValue(), llvm::getLoadStoreAlignment(user),
                writes};
}

AllocaUses FindUses(llvm::AllocaInst& alloca) {
  AllocaUses uses;
  llvm::SmallSetVector<llvm::Value*, 16> addresses;
  addresses.insert(&alloca);
  for (size_t next = 0; next < addresses.size(); ++next) {
    for (const llvm::Use& use : addresses[next]->uses()) {
      auto* user = llvm::cast<llvm::Instruction>(use.getUser());
      if (const std::optional<Access> access = AsAccess(use)) {
        uses.accesses.push_back(*access);
      } else if (user->getType()->isPointerTy() &&
                 llvm::isa<llvm::GetElementPtrInst, llvm::AddrSpaceCastInst, llvm::SelectInst,
                           llvm::PHINode>(user)) {
        const auto* gep = llvm::dyn_cast<llvm::GetElementPtrInst>(user);
        uses.indexed |= gep != nullptr && !gep->hasAllConstantIndices();
        uses.chosen |= llvm::isa<llvm::SelectInst, llvm::PHINode>(user);
        addresses.insert(user);
      } else if (!user->isLifetimeStartOrEnd()) {
        uses.escapes = true;
      }
    }
  }
  llvm::sort(uses.accesses, ComesBefore);
  return uses;
}

std::optional<uint64_t> PromotableSize(const llvm::AllocaInst& alloca) {
  if (!alloca.isStaticAlloca() || alloca.isArrayAllocation()) return std::nullopt;
  const llvm::TypeSize size = alloca.getDataLayout().getTypeAllocSize(alloca.getAllocatedType());
  if (size.isScalable() || size.isZero()) return std::nullopt;
  return size.getFixedValue();
}

}  // namespace kiln::passes
