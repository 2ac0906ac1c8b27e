#include "server/passes/evl_loop.h"

#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/KnownBits.h"

namespace kiln::passes {
namespace {

namespace pm = llvm::PatternMatch;

llvm::IntrinsicInst* FindLengthCall(const llvm::Loop& loop) {
  for (llvm::BasicBlock* block : loop.blocks()) {
    const auto found = llvm::find_if(*block, IsLengthCall);
    if (found != block->end()) return llvm::cast<llvm::IntrinsicInst>(&*found);
  }
  return nullptr;
}

// What `phi` adds on each trip, if it starts at zero.
llvm::Value* StepFromZero(const EvlLoop& loop, llvm::PHINode& phi) {
  llvm::Value* step = nullptr;
  return pm::match(phi.getIncomingValueForBlock(loop.entry), pm::m_ZeroInt()) &&
                 pm::match(loop.Next(phi), pm::m_c_Add(pm::m_Specific(&phi), pm::m_Value(step)))
             ? step
             : nullptr;
}

// Fills in `count`, `length` and, if the loop has it, `done`.
bool MatchCounters(EvlLoop& loop) {
  const auto length =
      pm::m_CombineAnd(pm::m_ZExtOrSelf(pm::m_Specific(loop.call)), pm::m_Value(loop.length));
  for (llvm::PHINode& phi : loop.loop->getHeader()->phis()) {
    llvm::Value* step = StepFromZero(loop, phi);
    if (step != nullptr && phi.getType() == loop.left()->getType() && pm::match(step, length)) {
      loop.done = &phi;
      break;
    }
  }
  if (auto* left = llvm::dyn_cast<llvm::PHINode>(loop.left())) {
    if (left->getParent() != loop.loop->getHeader()) return false;
    loop.count = left->getIncomingValueForBlock(loop.entry);
    return pm::match(loop.Next(*left), pm::m_Sub(pm::m_Specific(left), length));
  }
  return loop.done != nullptr &&
         pm::match(loop.left(), pm::m_Sub(pm::m_Value(loop.count), pm::m_Specific(loop.done))) &&
         loop.loop->isLoopInvariant(loop.count);
}

// Whether `step` is the most lanes that the call can return, and a power of two.
bool IsFullLength(const EvlLoop& loop, const llvm::SCEV* step, const Context& context) {
  llvm::ScalarEvolution& evolution = context.Get<llvm::ScalarEvolutionAnalysis>();
  llvm::Type* type = step->getType();
  const uint64_t factor = loop.factor().getKnownMinValue();
  const bool scalable = loop.factor().isScalable();

  uint64_t least = 1, most = 1;  // Bounds on vscale.
  if (scalable) {
    const llvm::TargetTransformInfo& target = context.Get<llvm::TargetIRAnalysis>();
    const llvm::Attribute range = context.function().getFnAttribute(llvm::Attribute::VScaleRange);
    if (!range.isValid() && !target.isVScaleKnownToBeAPowerOfTwo()) return false;
    least = range.isValid() ? range.getVScaleRangeMin() : 1;
    most = (range.isValid() ? range.getVScaleRangeMax() : target.getMaxVScale()).value_or(0);
  }
  // The length must also be positive as an i32, which is the call's type.
  if (!llvm::isPowerOf2_64(factor) || most == 0 || !llvm::isUInt<31>(factor * most)) return false;
  return (least == most && step == evolution.getConstant(type, factor * most)) ||
         step == evolution.getElementCount(type, loop.factor());
}

// Whether `bound` is `count + step - 1` with the remainder by `step`, a power of two, taken off.
bool IsRoundedUp(llvm::Value* bound, const llvm::SCEV* count, const llvm::SCEV* step,
                 llvm::ScalarEvolution& evolution) {
  const llvm::SCEV* slack = evolution.getMinusSCEV(step, evolution.getOne(step->getType()));
  const llvm::SCEV* up = evolution.getAddExpr(count, slack);
  const llvm::SCEV* actual = evolution.getSCEV(bound);
  if (actual == evolution.getMinusSCEV(up, evolution.getURemExpr(up, step)) ||
      actual == evolution.getMulExpr(evolution.getUDivExpr(up, step), step)) {
    return true;
  }

  // SCEV does not see through a mask that is not a constant.
  const auto is_masked = [&](llvm::Value* value, const llvm::SCEV* mask) {
    llvm::Value *a = nullptr, *b = nullptr;
    if (!pm::match(value, pm::m_And(pm::m_Value(a), pm::m_Value(b)))) return false;
    if (evolution.getSCEV(a) != up) std::swap(a, b);
    if (evolution.getSCEV(a) != up) return false;
    // InstCombine clears the bits of a constant mask that cannot matter.
    const llvm::APInt* bits = nullptr;
    if (llvm::isa<llvm::SCEVConstant>(mask) && pm::match(b, pm::m_APInt(bits))) {
      return (*bits ^ llvm::cast<llvm::SCEVConstant>(mask)->getAPInt())
          .isSubsetOf(llvm::computeKnownBits(a, evolution.getDataLayout()).Zero);
    }
    return evolution.getSCEV(b) == mask;
  };
  llvm::Value *whole = nullptr, *remainder = nullptr;
  return is_masked(bound, evolution.getNegativeSCEV(step)) ||
         (pm::match(bound, pm::m_Sub(pm::m_Value(whole), pm::m_Value(remainder))) &&
          evolution.getSCEV(whole) == up && is_masked(remainder, slack));
}

// Why a test of the fixed-step counter may not be final, or null if it is.
const char* FindDoubt(const EvlLoop& loop, const FinalTest& test, const Context& context) {
  llvm::ScalarEvolution& evolution = context.Get<llvm::ScalarEvolutionAnalysis>();
  llvm::Value* step = StepFromZero(loop, *test.index);
  if (step == nullptr || step->getType() != loop.count->getType() ||
      !IsFullLength(loop, evolution.getSCEV(step), context)) {
    return "it does not go from zero in steps of the vectorisation factor";
  }
  const llvm::SCEV* count = evolution.getSCEV(loop.count);
  if (!IsRoundedUp(test.bound, count, evolution.getSCEV(step), evolution)) {
    return "its bound is not the element count rounded up to the step";
  }
  // With no elements the counter would wrap. That is undefined if nothing ends the loop sooner.
  const bool cannot_wrap =
      llvm::cast<llvm::Instruction>(loop.Next(*test.index))->hasNoUnsignedWrap() &&
      loop.loop->getExitingBlock() != nullptr && evolution.loopHasNoAbnormalExits(loop.loop);
  if (!cannot_wrap && !evolution.isKnownNonZero(evolution.applyLoopGuards(count, loop.loop)) &&
      !evolution.isLoopEntryGuardedByCond(loop.loop, llvm::ICmpInst::ICMP_NE, count,
                                          evolution.getZero(count->getType()))) {
    return "the element count may be zero";
  }
  return nullptr;
}

}  // namespace

llvm::ElementCount EvlLoop::factor() const {
  return llvm::ElementCount::get(
      llvm::cast<llvm::ConstantInt>(call->getArgOperand(1))->getZExtValue(),
      llvm::cast<llvm::ConstantInt>(call->getArgOperand(2))->isOne());
}

bool IsLengthCall(const llvm::Instruction& instruction) {
  return pm::match(&instruction,
                   pm::m_Intrinsic<llvm::Intrinsic::experimental_get_vector_length>());
}

std::optional<EvlLoop> MatchEvlLoop(llvm::Loop& loop, const Context& context) {
  llvm::IntrinsicInst* call = loop.isInnermost() ? FindLengthCall(loop) : nullptr;
  if (call == nullptr) return std::nullopt;

  llvm::BasicBlock* entry = loop.getLoopPredecessor();
  llvm::BasicBlock* latch = loop.getLoopLatch();
  if (entry == nullptr || latch == nullptr || !loop.getHeader()->hasNPredecessors(2) ||
      !llvm::isa<llvm::BranchInst>(entry->getTerminator()) ||
      !llvm::isa<llvm::BranchInst>(latch->getTerminator()) || !loop.isLoopExiting(latch)) {
    context.Missed("UnrecognizedLoopStructure", *call,
                   "the loop needs one entry, and one back edge that also tests for the exit");
    return std::nullopt;
  }
  EvlLoop result{&loop, entry, llvm::cast<llvm::BranchInst>(latch->getTerminator()), call};
  if (!MatchCounters(result)) {
    context.Missed("UnrecognizedCounter", *call,
                   "the vector length is not taken from a count of the elements left");
    return std::nullopt;
  }
  return result;
}

std::optional<FinalTest> MatchFinalTest(const EvlLoop& loop, const Context& context) {
  const auto miss = [&](llvm::StringRef reason) {
    context.Missed("UnrecognizedCounter", *loop.call, "the exit's counter stays: " + reason);
    return std::nullopt;
  };
  auto* compare = llvm::dyn_cast<llvm::ICmpInst>(loop.latch->getCondition());
  const bool exits_if_true = !loop.loop->contains(loop.latch->getSuccessor(0));
  if (compare == nullptr || compare->getPredicate() != (exits_if_true ? llvm::ICmpInst::ICMP_EQ
                                                                      : llvm::ICmpInst::ICMP_NE)) {
    return miss("the loop does not leave when it equals a bound");
  }
  llvm::Value* next = compare->getOperand(0);
  llvm::Value* bound = compare->getOperand(1);
  if (loop.loop->isLoopInvariant(next)) std::swap(next, bound);

  for (llvm::PHINode& phi : loop.loop->getHeader()->phis()) {
    if (loop.Next(phi) != next || !loop.loop->isLoopInvariant(bound)) continue;
    if (&phi == loop.left()) return std::nullopt;
    if (&phi == loop.done && bound == loop.count) return FinalTest{compare, nullptr, bound};
    const FinalTest test{compare, &phi, bound};
    if (const char* doubt = FindDoubt(loop, test, context)) return miss(doubt);
    return test;
  }
  return miss("the exit does not compare a counter with a fixed bound");
}

}  // namespace kiln::passes
