// Finds everything that a function does with the memory of one alloca.
#pragma once

#include <cstdint>
#include <optional>

#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Instructions.h"

namespace kiln::passes {

// A load, store, memset or one side of a copy that is neither volatile nor atomic, and whose size
// is a constant above zero.
struct Access {
  llvm::Instruction* instruction;
  unsigned operand;  // Which operand is the address.
  llvm::Type* type;  // What is loaded or stored; null for a call.
  uint64_t size;
  llvm::Align align;
  bool writes;

  llvm::Value* address() const { return instruction->getOperand(operand); }
};

// The access that has `use` as its address, if there is one.
std::optional<Access> AsAccess(const llvm::Use& use);

struct AllocaUses {
  // Found through GEPs, casts, selects and phis, and in an order that use lists do not affect.
  llvm::SmallVector<Access> accesses;
  bool indexed = false;  // Some GEP has a run-time index.
  bool chosen = false;   // The address meets another in a select or phi.
  bool escapes = false;  // Some use is not among the accesses, other than a lifetime marker.
};

AllocaUses FindUses(llvm::AllocaInst& alloca);

// The size of an alloca that SROA could promote: a single object of fixed size, in the entry block.
std::optional<uint64_t> PromotableSize(const llvm::AllocaInst& alloca);

}  // namespace kiln::passes
