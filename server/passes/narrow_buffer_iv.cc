#include "server/passes/narrow_buffer_iv.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/AMDGPUAddrSpace.h"

namespace kiln::passes {
namespace {

namespace pm = llvm::PatternMatch;

constexpr Parameter kMaxOperations{"max-operations", 32,
                                   "the most 64-bit operations that are narrowed with a counter"};
constexpr Parameter kParameters[] = {kMaxOperations};

constexpr unsigned kOffsetBits = 32;

// A counter, the arithmetic on it, and what reads the results.
struct Web {
  llvm::SmallSetVector<llvm::Instruction*, 8> values;  // The phi comes first.
  llvm::SmallSetVector<llvm::Instruction*, 8> readers;
};

bool IsFatGep(const llvm::Value& value) {
  const auto* gep = llvm::dyn_cast<llvm::GetElementPtrInst>(&value);
  return gep != nullptr && gep->getAddressSpace() == llvm::AMDGPUAS::BUFFER_FAT_POINTER &&
         gep->getDataLayout().getIndexSizeInBits(gep->getAddressSpace()) == kOffsetBits;
}

bool KeepsLowHalf(const llvm::Instruction& operation) {
  const llvm::APInt* amount = nullptr;
  if (pm::match(&operation, pm::m_Shl(pm::m_Value(), pm::m_APInt(amount)))) {
    return amount->ult(kOffsetBits);
  }
  return operation.isBitwiseLogicOp() ||
         llvm::is_contained(
             {llvm::Instruction::Add, llvm::Instruction::Sub, llvm::Instruction::Mul},
             operation.getOpcode());
}

Web FindWeb(llvm::PHINode& counter, const llvm::Loop& loop) {
  Web web;
  web.values.insert(&counter);
  for (size_t next = 0; next < web.values.size(); ++next) {
    for (llvm::User* user : web.values[next]->users()) {
      auto* instruction = llvm::cast<llvm::Instruction>(user);
      const bool joins =
          user == &counter || (KeepsLowHalf(*instruction) && loop.contains(instruction));
      (joins ? web.values : web.readers).insert(instruction);
    }
  }
  return web;
}

// Whether the value is an index of a fat pointer, perhaps after a trunc and more arithmetic.
bool ReachesFatGep(const llvm::Value& value, unsigned depth = 4) {
  return IsFatGep(value) || (depth > 0 && llvm::isa<llvm::TruncInst, llvm::BinaryOperator>(value) &&
                             llvm::any_of(value.users(), [&](const llvm::User* user) {
                               return ReachesFatGep(*user, depth - 1);
                             }));
}

// The range of the latch's `counter + constant`, from what can enter the counter: its start, and
// sums that passed the test. SCEV adds the largest start to the most trips, which is looser.
llvm::ConstantRange RangeFromLatch(const llvm::Value* next, const llvm::PHINode& counter,
                                   const llvm::Loop& loop, llvm::ScalarEvolution& evolution) {
  const auto range = [&](llvm::Value* value) {
    const llvm::SCEV* expression = evolution.getSCEV(value);
    return evolution.getSignedRange(expression)
        .intersectWith(evolution.getUnsignedRange(expression));
  };
  const llvm::BasicBlock* latch = loop.getLoopLatch();
  const llvm::APInt* step = nullptr;
  llvm::CmpPredicate predicate;
  llvm::Value* bound = nullptr;
  llvm::BasicBlock *if_true = nullptr, *if_false = nullptr;
  if (next != counter.getIncomingValueForBlock(latch) ||
      !pm::match(next, pm::m_Add(pm::m_Specific(&counter), pm::m_APInt(step))) ||
      !pm::match(latch->getTerminator(),
                 pm::m_Br(pm::m_c_ICmp(predicate, pm::m_Specific(next), pm::m_Value(bound)),
                          if_true, if_false))) {
    return llvm::ConstantRange::getFull(next->getType()->getIntegerBitWidth());
  }
  const llvm::CmpInst::Predicate stays = if_true == loop.getHeader()
                                             ? predicate.dropSameSign()
                                             : llvm::CmpInst::getInversePredicate(predicate);
  return llvm::ConstantRange::makeAllowedICmpRegion(stays, range(bound))
      .unionWith(range(counter.getIncomingValueForBlock(loop.getLoopPredecessor())))
      .add(*step);
}

// The predicate that gives the same answer on the low halves, if there is one.
std::optional<llvm::CmpInst::Predicate> NarrowPredicate(const llvm::ICmpInst& compare,
                                                        const llvm::PHINode& counter,
                                                        const llvm::Loop& loop,
                                                        llvm::ScalarEvolution& evolution) {
  if (!loop.contains(&compare)) return std::nullopt;
  bool fits_signed = true, fits_unsigned = true;
  for (llvm::Value* operand : compare.operands()) {
    const llvm::SCEV* value = evolution.getSCEV(operand);
    if (loop.isLoopInvariant(operand)) value = evolution.applyLoopGuards(value, &loop);
    const llvm::ConstantRange inductive = RangeFromLatch(operand, counter, loop, evolution);
    fits_signed &=
        evolution.getSignedRange(value).intersectWith(inductive).getMinSignedBits() <= kOffsetBits;
    fits_unsigned &=
        evolution.getUnsignedRange(value).intersectWith(inductive).getActiveBits() <= kOffsetBits;
  }
  if (fits_signed) return compare.getPredicate();
  if (fits_unsigned) return compare.getUnsignedPredicate();
  return std::nullopt;
}

// Builds the low half of each value of a web, beside the value.
class LowHalves {
 public:
  explicit LowHalves(const Web& web) : web_(web) {}

  llvm::Value* Of(llvm::Value* value, llvm::Instruction* user) {
    auto* wide = llvm::dyn_cast<llvm::Instruction>(value);
    llvm::IRBuilder<> builder(web_.values.contains(wide) ? wide : user);
    llvm::Type* type = builder.getIntNTy(kOffsetBits);
    if (!web_.values.contains(wide)) return builder.CreateTrunc(value, type);
    if (llvm::Value* known = built_.lookup(wide)) return known;

    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(wide)) {
      llvm::PHINode* narrow = builder.CreatePHI(type, 2);
      narrow->takeName(phi);
      built_[phi] = narrow;
      for (llvm::BasicBlock* block : phi->blocks()) {
        narrow->addIncoming(Of(phi->getIncomingValueForBlock(block), block->getTerminator()),
                            block);
      }
      return narrow;
    }
    llvm::Value* left = Of(wide->getOperand(0), wide);
    llvm::Value* right = Of(wide->getOperand(1), wide);
    return built_[wide] = builder.CreateBinOp(llvm::cast<llvm::BinaryOperator>(wide)->getOpcode(),
                                              left, right);
  }

 private:
  const Web& web_;
  llvm::DenseMap<llvm::Value*, llvm::Value*> built_;
};

using Predicates = llvm::DenseMap<llvm::Instruction*, llvm::CmpInst::Predicate>;

void Narrow(const Web& web, const Predicates& predicates) {
  LowHalves low(web);
  low.Of(web.values.front(), nullptr);
  for (llvm::Instruction* reader : web.readers) {
    if (IsFatGep(*reader)) {
      for (llvm::Use& index : reader->operands()) {
        if (web.values.contains(llvm::dyn_cast<llvm::Instruction>(index)))
          index = low.Of(index, reader);
      }
      continue;
    }
    llvm::IRBuilder<> builder(reader);
    llvm::Value* first = low.Of(reader->getOperand(0), reader);
    reader->replaceAllUsesWith(llvm::isa<llvm::TruncInst>(reader)
                                   ? builder.CreateTrunc(first, reader->getType())
                                   : builder.CreateICmp(predicates.at(reader), first,
                                                        low.Of(reader->getOperand(1), reader)));
    reader->eraseFromParent();
  }
  for (llvm::Instruction* wide : web.values) {
    wide->replaceAllUsesWith(llvm::PoisonValue::get(wide->getType()));
    wide->eraseFromParent();
  }
}

bool NarrowCounter(llvm::PHINode& counter, llvm::Loop& loop, const Context& context) {
  const Web web = FindWeb(counter, loop);
  if (llvm::none_of(web.readers,
                    [](const llvm::Value* reader) { return ReachesFatGep(*reader); })) {
    return false;
  }
  const auto miss = [&](llvm::StringRef event, llvm::StringRef reason) {
    context.Missed(event, *loop.getHeader()->getTerminator(), "a 64-bit counter stays: " + reason);
    return false;
  };
  if (web.values.size() - 1 > context.Setting(kMaxOperations)) {
    return miss("TooManyOperations", "its arithmetic exceeds max-operations");
  }
  if (!llvm::all_of(web.readers, [](const llvm::Instruction* reader) {
        return IsFatGep(*reader) || llvm::isa<llvm::ICmpInst>(reader) ||
               (llvm::isa<llvm::TruncInst>(reader) &&
                reader->getType()->getIntegerBitWidth() <= kOffsetBits);
      })) {
    return miss("WideUse", "something reads its upper half");
  }
  llvm::ScalarEvolution& evolution = context.Get<llvm::ScalarEvolutionAnalysis>();
  Predicates predicates;
  for (llvm::Instruction* reader : web.readers) {
    const auto* compare = llvm::dyn_cast<llvm::ICmpInst>(reader);
    if (compare == nullptr) continue;
    const auto predicate = NarrowPredicate(*compare, counter, loop, evolution);
    if (!predicate) return miss("UnknownRange", "it or its bound may not fit in 32 bits");
    predicates[reader] = *predicate;
  }

  if (!context.may_change()) return true;
  context.Passed("CounterNarrowed", *loop.getHeader()->getTerminator(),
                 "narrowed the counter of a buffer fat pointer to 32 bits");
  evolution.forgetTopmostLoop(&loop);
  Narrow(web, predicates);
  return true;
}

bool NarrowBufferCounters(const Context& context) {
  if (llvm::none_of(llvm::instructions(context.function()), IsFatGep)) return false;
  bool changed = false;
  for (llvm::Loop* loop : context.Get<llvm::LoopAnalysis>().getLoopsInPreorder()) {
    // The start's low half is taken in front of the one branch into the loop, and the step's in
    // front of the latch's, where an invoke's result would not exist yet.
    const llvm::BasicBlock* entry = loop->getLoopPredecessor();
    if (entry == nullptr || !loop->getHeader()->hasNPredecessors(2) ||
        !llvm::isa<llvm::BranchInst>(entry->getTerminator()) ||
        !llvm::isa<llvm::BranchInst, llvm::SwitchInst>(loop->getLoopLatch()->getTerminator())) {
      continue;
    }
    for (llvm::PHINode& phi : llvm::make_early_inc_range(loop->getHeader()->phis())) {
      if (phi.getType()->isIntegerTy(64)) changed |= NarrowCounter(phi, *loop, context);
    }
  }
  return changed;
}

}  // namespace

constinit const Transform kNarrowBufferIv{
    .info = {"kiln-narrow-buffer-iv", "Narrows a 64-bit counter that indexes a buffer fat pointer",
             kParameters},
    .is_default_for = &llvm::Triple::isAMDGCN,
    .run = NarrowBufferCounters,
};

}  // namespace kiln::passes
