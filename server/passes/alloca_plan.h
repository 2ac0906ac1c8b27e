// Decides whether one alloca can and should live in registers, and in what form. The legality
// argument is in flatten_allocas.h. Nothing here changes the IR.
#pragma once

#include <cstdint>
#include <optional>

#include "llvm/ADT/MapVector.h"
#include "server/passes/alloca_uses.h"
#include "server/passes/transform.h"

namespace kiln::passes {

// Where an access lands: at the byte `constant + unit * key`, with the key a sum of scaled indices.
struct Site {
  Access access;
  int64_t constant = 0;
  int64_t unit = 1;
  llvm::SmallMapVector<llvm::Value*, int64_t, 2> terms = {};
  unsigned geps = 0;
  llvm::SmallVector<int64_t> positions = {};  // The bytes at which it can start.

  bool is_indexed() const { return positions.size() > 1; }
  int64_t KeyAt(int64_t position) const { return (position - constant) / unit; }
};

struct AllocaPlan {
  llvm::AllocaInst* alloca;
  uint64_t size;
  llvm::SmallVector<Site> sites = {};
  llvm::Type* lane = nullptr;
  uint64_t lane_bytes = 0;
  uint64_t registers = 0;
  // Keep the lanes as one vector of `registers` lanes and index it, which the back end does by
  // indirect register addressing. Otherwise each lane is a value of its own, and selects pick among
  // them.
  bool indirect = false;

  // `value` in the type of the alloca's offsets, wrapping as they do.
  llvm::APInt AsIndex(int64_t value) const;
};

struct PlanLimits {
  uint64_t registers;
  unsigned access_cost;  // In ALU instructions.
};

// Gives a missed remark for an aggregate that LLVM will not promote either.
std::optional<AllocaPlan> PlanAlloca(llvm::AllocaInst& alloca, const PlanLimits& limits,
                                     const Context& context);

}  // namespace kiln::passes
