// Recognises a loop that works through `count` elements, an explicit vector length at a time:
//
//   done   = phi [0, done + length]
//   left   = phi [count, left - length]     or, before LLVM 22,  count - done
//   length = llvm.experimental.get.vector.length(left, ...)
#pragma once

#include <optional>

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IntrinsicInst.h"
#include "server/passes/transform.h"

namespace kiln::passes {

struct EvlLoop {
  llvm::Loop* loop;
  llvm::BasicBlock* entry;  // The only way in. It may also branch around the loop.
  llvm::BranchInst* latch;  // The only way round.
  llvm::IntrinsicInst* call;
  llvm::Value* count = nullptr;
  llvm::Value* length = nullptr;  // The call's result, in the type of the counters.
  llvm::PHINode* done = nullptr;

  llvm::ElementCount factor() const;  // The most elements in one trip.
  llvm::Value* left() const { return call->getArgOperand(0); }
  llvm::Value* Next(const llvm::PHINode& phi) const {
    return phi.getIncomingValueForBlock(latch->getParent());
  }
};

bool IsLengthCall(const llvm::Instruction& instruction);

// Gives a missed remark for an innermost loop that has the call but not the shape.
std::optional<EvlLoop> MatchEvlLoop(llvm::Loop& loop, const Context& context);

// A test that leaves the loop on just the trip that uses up the last element.
struct FinalTest {
  llvm::ICmpInst* compare;
  llvm::PHINode* index;  // The fixed-step counter that it reads, or null if it reads `done`.
  llvm::Value* bound;
};

// The latch's test, if it is provably final (see evl_iv.h) but does not yet read `left`.
std::optional<FinalTest> MatchFinalTest(const EvlLoop& loop, const Context& context);

}  // namespace kiln::passes
