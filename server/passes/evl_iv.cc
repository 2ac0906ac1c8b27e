#include "server/passes/evl_iv.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/InstSimplifyFolder.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"
#include "server/passes/evl_loop.h"

namespace kiln::passes {
namespace {

namespace pm = llvm::PatternMatch;

constexpr Parameter kMaxPointers{"max-pointers", 4, "the most pointers that one loop may advance"};
constexpr Parameter kTripsPerPointer{"trips-per-pointer", 1,
                                     "the trips that it takes to repay setting up one pointer"};
constexpr Parameter kParameters[] = {kMaxPointers, kTripsPerPointer};

// ---- The exit

// Whether `phi` serves only its own increment, and that only `phi`, `reader` and code after the
// loop.
bool OnlyCounts(const EvlLoop& loop, const llvm::PHINode& phi, const llvm::User* reader) {
  return phi.hasOneUse() && llvm::all_of(loop.Next(phi)->users(), [&](const llvm::User* user) {
           return user == &phi || user == reader ||
                  !loop.loop->contains(llvm::cast<llvm::Instruction>(user));
         });
}

// Makes `left` a counter of its own, as LLVM 22 has it, and leaves the loop when it reaches zero.
void ExitWhenNoneLeft(const EvlLoop& loop, const FinalTest& test) {
  llvm::IRBuilder<> builder(loop.latch);
  auto* left = llvm::dyn_cast<llvm::PHINode>(loop.left());
  if (left == nullptr) {
    auto* difference = llvm::cast<llvm::Instruction>(loop.left());
    left = llvm::PHINode::Create(difference->getType(), 2, "left", loop.loop->getHeader()->begin());
    left->addIncoming(loop.count, loop.entry);
    left->addIncoming(builder.CreateNUWSub(left, loop.length, "left.next"),
                      loop.latch->getParent());
    difference->replaceAllUsesWith(left);
    difference->eraseFromParent();
  } else {
    // The last value was unused until now, so it was free to be poison.
    llvm::cast<llvm::Instruction>(loop.Next(*left))->setHasNoSignedWrap(false);
  }
  loop.latch->setCondition(builder.CreateICmp(test.compare->getPredicate(), loop.Next(*left),
                                              llvm::Constant::getNullValue(left->getType())));

  // With no other exit, code after the loop sees the counter only when it equals the bound.
  if (loop.loop->getExitingBlock() != nullptr) {
    loop.Next(test.index ? *test.index : *loop.done)
        ->replaceUsesWithIf(test.bound, [&](const llvm::Use& use) {
          return !loop.loop->contains(llvm::cast<llvm::Instruction>(use.getUser()));
        });
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructions(test.compare);
}

// ---- The addresses

// The values of the form `invariant + scale * done`, each after the one that it is computed from.
using Scales = llvm::SmallMapVector<llvm::Instruction*, llvm::APInt, 8>;

// The scale of `use`'s user, given the scale of the value used.
std::optional<llvm::APInt> ScaleThrough(const llvm::Use& use, const llvm::APInt& scale,
                                        const llvm::Loop& loop) {
  auto* user = llvm::cast<llvm::Instruction>(use.getUser());
  if (!loop.contains(user) || !llvm::all_of(user->operands(), [&](const llvm::Use& other) {
        return &other == &use || loop.isLoopInvariant(other);
      })) {
    return std::nullopt;
  }
  const llvm::APInt* constant = nullptr;
  if (pm::match(user, pm::m_AddLike(pm::m_Value(), pm::m_Value()))) return scale;
  if (user->getOpcode() == llvm::Instruction::Sub) return use.getOperandNo() == 0 ? scale : -scale;
  if (pm::match(user, pm::m_Not(pm::m_Value()))) return -scale;
  if (pm::match(user, pm::m_Mul(pm::m_Value(), pm::m_APInt(constant)))) return scale * *constant;
  if (pm::match(user, pm::m_Shl(pm::m_Value(), pm::m_APInt(constant)))) return scale.shl(*constant);

  auto* gep = llvm::dyn_cast<llvm::GetElementPtrInst>(user);
  const llvm::DataLayout& layout = user->getDataLayout();
  llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> terms;
  llvm::APInt offset(scale.getBitWidth(), 0);
  if (gep == nullptr || layout.getIndexType(gep->getType()) != use->getType() ||
      !gep->collectOffset(layout, scale.getBitWidth(), terms, offset) || !terms.contains(use)) {
    return std::nullopt;
  }
  return scale * terms[use];
}

// Follows `done` to the addresses computed from it. Fails if it serves anything else, since the
// gain is the counter's own addition. Uses by `test` and `left` go with the old exit.
std::optional<Scales> FindAddresses(const EvlLoop& loop, const std::optional<FinalTest>& test) {
  const llvm::Value* next = loop.Next(*loop.done);
  if (!llvm::all_of(next->users(), [&](const llvm::User* user) {
        return user == loop.done || (test && user == test->compare && user->hasOneUse());
      })) {
    return std::nullopt;
  }
  Scales scales;
  scales.insert({loop.done, llvm::APInt(loop.done->getType()->getIntegerBitWidth(), 1)});
  for (size_t i = 0; i < scales.size(); ++i) {
    const auto [value, scale] = scales.begin()[i];
    if (value->getType()->isPointerTy()) continue;
    for (const llvm::Use& use : value->uses()) {
      if (use.getUser() == next || (test && use.getUser() == loop.left())) continue;
      const std::optional<llvm::APInt> through = ScaleThrough(use, scale, *loop.loop);
      if (!through) return std::nullopt;
      scales.insert({llvm::cast<llvm::Instruction>(use.getUser()), *through});
    }
  }
  return scales;
}

unsigned CountPointers(const Scales& scales) {
  return llvm::count_if(scales, [](const auto& s) { return s.first->getType()->isPointerTy(); });
}

// What `value` is on the first trip, computed in front of the loop.
llvm::Value* BuildStart(llvm::Value* value, const EvlLoop& loop) {
  if (value == loop.done) return llvm::Constant::getNullValue(value->getType());
  if (loop.loop->isLoopInvariant(value)) return value;
  auto* instruction = llvm::cast<llvm::Instruction>(value);
  llvm::SmallVector<llvm::Value*> operands;
  for (llvm::Value* operand : instruction->operands())
    operands.push_back(BuildStart(operand, loop));

  llvm::IRBuilder<llvm::InstSimplifyFolder> builder(
      value->getContext(), llvm::InstSimplifyFolder(instruction->getDataLayout()));
  builder.SetInsertPoint(loop.entry->getTerminator());
  if (auto* gep = llvm::dyn_cast<llvm::GetElementPtrInst>(instruction)) {
    return builder.CreateGEP(gep->getSourceElementType(), operands[0],
                             llvm::ArrayRef(operands).drop_front());
  }
  // A disjoint `or` is poison on a trip that is not disjoint, but later trips need the sum.
  const auto opcode = llvm::cast<llvm::BinaryOperator>(instruction)->getOpcode();
  return builder.CreateBinOp(opcode == llvm::Instruction::Or ? llvm::Instruction::Add : opcode,
                             operands[0], operands[1]);
}

void AdvancePointers(const EvlLoop& loop, const Scales& scales) {
  llvm::IRBuilder<> builder(loop.latch);
  llvm::DenseMap<llvm::APInt, llvm::Value*> strides;
  llvm::SmallVector<llvm::WeakTrackingVH> replaced;
  for (llvm::BasicBlock* block : loop.loop->blocks()) {
    for (llvm::Instruction& address : *block) {
      const auto found = scales.find(&address);
      if (found == scales.end() || !address.getType()->isPointerTy()) continue;
      const llvm::APInt& scale = found->second;
      llvm::Value*& stride = strides[scale];
      if (stride == nullptr) {
        stride =
            scale.isOne() ? loop.length : builder.CreateMul(loop.length, builder.getInt(scale));
      }
      auto* pointer = llvm::PHINode::Create(address.getType(), 2, "",
                                            loop.loop->getHeader()->getFirstNonPHIIt());
      pointer->addIncoming(BuildStart(&address, loop), loop.entry);
      pointer->addIncoming(builder.CreatePtrAdd(pointer, stride), loop.latch->getParent());
      pointer->takeName(&address);
      address.replaceAllUsesWith(pointer);
      replaced.emplace_back(&address);
    }
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructions(replaced);
}

// ---- One loop

// Each trip saves one instruction, and each pointer may cost one in front of the loop.
bool IsShort(const EvlLoop& loop, uint64_t pointers, const Context& context) {
  llvm::ScalarEvolution& evolution = context.Get<llvm::ScalarEvolutionAnalysis>();
  uint64_t lanes = loop.factor().getKnownMinValue();
  if (loop.factor().isScalable()) {
    lanes *= llvm::getVScaleRange(&context.function(), 32).getUnsignedMin().getZExtValue();
  }
  const uint64_t count =
      evolution.getUnsignedRangeMax(evolution.getSCEV(loop.count)).getLimitedValue();
  return lanes != 0 &&
         llvm::divideCeil(count, lanes) < pointers * context.Setting(kTripsPerPointer);
}

std::optional<Scales> PlanPointers(const EvlLoop& loop, const std::optional<FinalTest>& test,
                                   const Context& context) {
  if (loop.done == nullptr) return std::nullopt;
  std::optional<Scales> scales = FindAddresses(loop, test);
  if (!scales) {
    context.Missed("IndexStillNeeded", *loop.call,
                   "pointers are not advanced: the index serves more than addresses");
    return std::nullopt;
  }
  if (CountPointers(*scales) > context.Setting(kMaxPointers)) {
    context.Missed("TooManyPointers", *loop.call,
                   "pointers are not advanced: there are more than max-pointers");
    return std::nullopt;
  }
  if (IsShort(loop, CountPointers(*scales), context)) {
    context.Missed("TooFewTrips", *loop.call,
                   "pointers are not advanced: the loop is too short for trips-per-pointer");
    return std::nullopt;
  }
  return CountPointers(*scales) == 0 ? std::nullopt : scales;
}

bool Simplify(const EvlLoop& loop, const Context& context) {
  std::optional<FinalTest> test = MatchFinalTest(loop, context);
  if (test && test->index != nullptr && !OnlyCounts(loop, *test->index, test->compare)) {
    context.Missed("CounterStillNeeded", *loop.call, "the loop's body uses the fixed-step counter");
    test.reset();
  }
  const std::optional<Scales> scales = PlanPointers(loop, test, context);
  const bool removes_index = test && test->index != nullptr;
  if (!removes_index && !scales) return false;

  if (removes_index) {
    context.Passed("CounterRemoved", *loop.call, "the loop now exits on the vector-length counter");
  }
  if (test) ExitWhenNoneLeft(loop, *test);
  if (scales) {
    context.Passed("PointersAdvanced", *loop.call,
                   "replaced the index by pointers that advance by the vector length: " +
                       llvm::Twine(CountPointers(*scales)));
    AdvancePointers(loop, *scales);
  }
  llvm::DeleteDeadPHIs(loop.loop->getHeader());
  return true;
}

bool SimplifyEvlLoops(const Context& context) {
  // Most functions have no such loop, and then need no analysis.
  if (llvm::none_of(llvm::instructions(context.function()), IsLengthCall)) return false;
  bool changed = false;
  for (llvm::Loop* loop : context.Get<llvm::LoopAnalysis>().getLoopsInPreorder()) {
    const std::optional<EvlLoop> matched = MatchEvlLoop(*loop, context);
    if (!matched || !Simplify(*matched, context)) continue;
    context.Get<llvm::ScalarEvolutionAnalysis>().forgetTopmostLoop(loop);
    changed = true;
  }
  return changed;
}

}  // namespace

constinit const Transform kEvlIv{
    .info = {"kiln-evl-iv", "Leaves a vector-length loop with one counter and advancing pointers",
             kParameters},
    .is_default_for = &llvm::Triple::isRISCV,
    .run = SimplifyEvlLoops,
};

}  // namespace kiln::passes
