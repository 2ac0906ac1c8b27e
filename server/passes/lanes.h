// Moves memory as a vector of lanes without changing what it holds.
//
// A memcpy keeps poison byte by byte, but one poison byte poisons the whole of a wider lane: a
// struct {i8 7, i8 poison} read as an i16 loses its 7. So data whose pieces may be smaller than a
// lane is frozen while it is still in pieces. The freeze costs no instruction.
#pragma once

#include <cstdint>

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"

namespace kiln::passes {

// Whether `type` is an integer or a float of whole bytes, or a fixed vector of those.
bool IsPlainData(const llvm::Type* type);

// The vector of `lane` that covers `size` bytes, a multiple of the lane's size.
llvm::FixedVectorType* LanesOf(llvm::Type* lane, uint64_t size, const llvm::DataLayout& layout);

// `value`, which is plain data or already of the lanes' type, as `lanes` of the same total size.
llvm::Value* CastToLanes(llvm::IRBuilderBase& builder, llvm::Value* value, llvm::Type* lanes);

struct LaneSource {
  llvm::Value* address;
  llvm::Align align;
  bool whole_lanes;  // The memory is only ever written in whole lanes, so it needs no freeze.
  llvm::AAMDNodes aliasing;
};

struct LaneRead {
  llvm::Value* value;
  llvm::LoadInst* load;  // Null if the source is a constant that could be folded.
};

LaneRead ReadLanes(llvm::IRBuilderBase& builder, const LaneSource& source,
                   llvm::FixedVectorType* lanes);

// Replaces a call by a store of `value` to its destination.
llvm::StoreInst* ReplaceWithStore(llvm::MemIntrinsic& call, llvm::Value* value);

struct Expansion {
  llvm::LoadInst* load;  // Null for a memset, or a copy from a constant.
  llvm::StoreInst* store;
};

// Replaces a memcpy, memmove or memset of `size` bytes by at most one load and one store.
Expansion ExpandToLanes(llvm::MemIntrinsic& call, uint64_t size, llvm::Type* lane,
                        bool source_has_whole_lanes);

}  // namespace kiln::passes
