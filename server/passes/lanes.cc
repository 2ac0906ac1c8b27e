#include "server/passes/lanes.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/TargetFolder.h"
#include "llvm/Analysis/ValueTracking.h"

namespace kiln::passes {
namespace {

// Lane by lane, because LLVM folds no load wider than 32 bytes.
llvm::Constant* FoldLanes(llvm::Constant* address, llvm::FixedVectorType* lanes,
                          const llvm::DataLayout& layout) {
  llvm::Type* lane = lanes->getElementType();
  const uint64_t width = layout.getTypeStoreSize(lane);
  llvm::Type* bytes = LanesOf(llvm::Type::getInt8Ty(lane->getContext()), width, layout);
  llvm::SmallVector<llvm::Constant*> values;
  for (unsigned i = 0; i < lanes->getNumElements(); ++i) {
    const llvm::APInt offset(layout.getIndexTypeSizeInBits(address->getType()), i * width);
    llvm::Constant* value = llvm::ConstantFoldLoadFromConstPtr(address, bytes, offset, layout);
    if (!llvm::isa_and_nonnull<llvm::ConstantDataVector, llvm::ConstantAggregateZero>(value)) {
      return nullptr;
    }
    values.push_back(
        llvm::ConstantFoldCastOperand(llvm::Instruction::BitCast, value, lane, layout));
  }
  return llvm::ConstantVector::get(values);
}

}  // namespace

bool IsPlainData(const llvm::Type* type) {
  return (type->isIntOrIntVectorTy() || type->isFPOrFPVectorTy()) && !type->isScalableTy() &&
         type->getScalarSizeInBits() % 8 == 0;
}

llvm::FixedVectorType* LanesOf(llvm::Type* lane, uint64_t size, const llvm::DataLayout& layout) {
  return llvm::FixedVectorType::get(lane, size / layout.getTypeStoreSize(lane));
}

llvm::Value* CastToLanes(llvm::IRBuilderBase& builder, llvm::Value* value, llvm::Type* lanes) {
  llvm::Type* piece = value->getType()->getScalarType();
  if (piece != lanes->getScalarType() &&
      piece->getScalarSizeInBits() % lanes->getScalarSizeInBits() != 0 &&
      !llvm::isGuaranteedNotToBePoison(value)) {
    value = builder.CreateFreeze(value);
  }
  return builder.CreateBitCast(value, lanes);
}

LaneRead ReadLanes(llvm::IRBuilderBase& builder, const LaneSource& source,
                   llvm::FixedVectorType* lanes) {
  const llvm::DataLayout& layout = builder.GetInsertBlock()->getDataLayout();
  if (auto* address = llvm::dyn_cast<llvm::Constant>(source.address)) {
    if (llvm::Constant* value = FoldLanes(address, lanes, layout)) return {value, nullptr};
  }
  const uint64_t size = layout.getTypeStoreSize(lanes);
  llvm::Type* type = source.whole_lanes ? lanes : LanesOf(builder.getInt8Ty(), size, layout);
  llvm::LoadInst* load = builder.CreateAlignedLoad(type, source.address, source.align);
  load->setAAMetadata(llvm::AAMDNodes(source.aliasing).adjustForAccess(size));
  return {CastToLanes(builder, load, lanes), load};
}

llvm::StoreInst* ReplaceWithStore(llvm::MemIntrinsic& call, llvm::Value* value) {
  llvm::IRBuilder<> builder(&call);
  llvm::StoreInst* store =
      builder.CreateAlignedStore(value, call.getRawDest(), call.getDestAlign().valueOrOne());
  store->setAAMetadata(call.getAAMetadata().adjustForAccess(
      call.getDataLayout().getTypeStoreSize(value->getType())));
  store->copyMetadata(call, llvm::LLVMContext::MD_DIAssignID);
  call.eraseFromParent();
  return store;
}

Expansion ExpandToLanes(llvm::MemIntrinsic& call, uint64_t size, llvm::Type* lane,
                        bool source_has_whole_lanes) {
  llvm::IRBuilder<llvm::TargetFolder> builder(call.getContext(),
                                              llvm::TargetFolder(call.getDataLayout()));
  builder.SetInsertPoint(&call);
  llvm::FixedVectorType* lanes = LanesOf(lane, size, call.getDataLayout());
  if (auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&call)) {
    const LaneRead read = ReadLanes(builder,
                                    {copy->getRawSource(), copy->getSourceAlign().valueOrOne(),
                                     source_has_whole_lanes, copy->getAAMetadata()},
                                    lanes);
    return {read.load, ReplaceWithStore(call, read.value)};
  }
  llvm::Value* bytes =
      builder.CreateVectorSplat(size, llvm::cast<llvm::MemSetInst>(call).getValue());
  return {nullptr, ReplaceWithStore(call, builder.CreateBitCast(bytes, lanes))};
}

}  // namespace kiln::passes
