#include "server/passes/vector_idiom.h"

#include <deque>

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "server/passes/alloca_uses.h"
#include "server/passes/lanes.h"
#include "server/passes/pointer_choice.h"

namespace kiln::passes {
namespace {

constexpr Parameter kMaxBytes{"max-bytes", 64, "the largest access to rewrite"};
constexpr Parameter kMaxArms{"max-arms", 8, "the most addresses that one access may choose from"};
constexpr Parameter kMaxIndexedBytes{
    "max-indexed-bytes", 128,
    "the largest local with a run-time index that is still expected to reach registers"};
// A bound on compile time, since each rewrite looks at all of a local's accesses.
constexpr Parameter kMaxAccesses{"max-accesses", 256, "the most accesses that one local may have"};
constexpr Parameter kParameters[] = {kMaxBytes, kMaxArms, kMaxIndexedBytes, kMaxAccesses};

using Arm = PointerChoice::Arm;

bool IsLocal(const Arm& arm) { return llvm::isa_and_nonnull<llvm::AllocaInst>(arm.first); }

// An alloca would become dynamic if splitting a block left it below the entry block.
void HoistStaticAllocas(llvm::Function& function) {
  llvm::BasicBlock& entry = function.getEntryBlock();
  const auto top = entry.getFirstNonPHIOrDbgOrAlloca();
  for (llvm::Instruction& instruction :
       llvm::make_early_inc_range(llvm::make_range(top, entry.end()))) {
    const auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (alloca != nullptr && alloca->isStaticAlloca()) instruction.moveBefore(top);
  }
}

bool IsConstantObject(const llvm::Value* value) {
  const auto* global = llvm::dyn_cast_or_null<llvm::GlobalVariable>(value);
  return global != nullptr && global->isConstant() && global->hasDefinitiveInitializer();
}

// Whether the read can move up into the predecessors of a phi, which then needs no select.
bool CanReadOnEdges(const Access& access, const PointerChoice& choice) {
  const auto [phi, arms] = choice.AsSinglePhi();
  if (phi == nullptr || phi->getParent() != access.instruction->getParent() ||
      std::any_of(phi->getIterator(), access.instruction->getIterator(),
                  [](const llvm::Instruction& between) { return between.mayHaveSideEffects(); })) {
    return false;
  }
  // A predecessor that may go elsewhere reads speculatively.
  const llvm::DataLayout& layout = phi->getDataLayout();
  return llvm::all_of(llvm::zip_equal(phi->blocks(), arms), [&](const auto& edge) {
    const auto& [block, arm] = edge;
    const auto& [object, offset] = arm;
    if (!llvm::isa<llvm::BranchInst, llvm::SwitchInst>(block->getTerminator())) return false;
    if (block->getUniqueSuccessor() != nullptr) return true;
    if (object == nullptr || offset < 0 || !llvm::isAligned(access.align, offset)) return false;
    const llvm::APInt end(layout.getIndexTypeSizeInBits(object->getType()), offset + access.size);
    return llvm::isDereferenceableAndAlignedPointer(object, access.align, end, layout);
  });
}

// Reads the chosen value for `access`. `read` loads one arm, and is told whether the load may be
// speculative.
llvm::Value* ReadChosen(
    const Access& access, const PointerChoice& choice, llvm::Type* type,
    llvm::function_ref<llvm::Value*(llvm::IRBuilderBase&, const Arm&, llvm::Value*, bool)> read) {
  llvm::IRBuilder<> builder(access.instruction);
  const llvm::DataLayout& layout = access.instruction->getDataLayout();
  if (CanReadOnEdges(access, choice)) {
    return choice.BuildAtLeaves(type, builder,
                                [&](llvm::IRBuilderBase& at, const Arm& arm, llvm::Value* address) {
                                  return read(at, arm, address, true);
                                });
  }

  struct Guarded {
    Arm arm;
    llvm::Value* address;
    llvm::Value* is_picked;
  };
  llvm::SmallVector<Guarded> guarded;
  llvm::Value* value = nullptr;
  for (const Arm& arm : llvm::reverse(choice.arms())) {
    llvm::Value* address = choice.BuildAddress(arm, builder);
    if (choice.arms().size() == 1) return read(builder, arm, address, false);
    if (!llvm::isDereferenceableAndAlignedPointer(address, type, access.align, layout)) {
      guarded.push_back({arm, address, choice.BuildIsPicked(arm, builder)});
      continue;
    }
    llvm::Value* loaded = read(builder, arm, address, true);
    value =
        value ? builder.CreateSelect(choice.BuildIsPicked(arm, builder), loaded, value) : loaded;
  }

  if (value == nullptr) value = llvm::PoisonValue::get(type);
  for (const auto& [arm, address, is_picked] : guarded) {
    llvm::BasicBlock* head = access.instruction->getParent();
    llvm::Instruction* then =
        llvm::SplitBlockAndInsertIfThen(is_picked, access.instruction, /*Unreachable=*/false);
    builder.SetInsertPoint(then);
    llvm::Value* loaded = read(builder, arm, address, false);
    builder.SetInsertPoint(access.instruction);
    llvm::PHINode* merged = builder.CreatePHI(type, 2);
    merged->addIncoming(loaded, then->getParent());
    merged->addIncoming(value, head);
    value = merged;
  }
  return value;
}

class Rewriter {
 public:
  explicit Rewriter(const Context& context)
      : context_(context), layout_(context.function().getDataLayout()) {}

  bool Run() {
    // Convergence tokens must stay at the top of their blocks, which this pass may split.
    if (llvm::any_of(llvm::instructions(context_.function()),
                     llvm::IsaPred<llvm::ConvergenceControlInst>))
      return false;
    FindPromotableLocals();
    for (llvm::Instruction& instruction : llvm::instructions(context_.function())) {
      if (!FindCandidate(instruction)) continue;
      if (!context_.may_change()) return true;
      work_.emplace_back(&instruction);
      context_.Passed("AccessSplit", instruction,
                      llvm::Twine("gave each address that this ") +
                          (llvm::isa<llvm::MemTransferInst>(instruction) ? "copy" : "access") +
                          " chooses from an access of its own");
    }
    if (work_.empty()) return false;

    llvm::EliminateUnreachableBlocks(context_.function());
    HoistStaticAllocas(context_.function());
    for (; !work_.empty(); work_.pop_front()) {
      auto* instruction = llvm::cast_or_null<llvm::Instruction>(work_.front());
      if (instruction == nullptr) continue;
      if (const auto candidate = FindCandidate(*instruction)) Rewrite(*candidate);
    }
    context_.PromoteAllocas();
    return true;
  }

 private:
  struct Candidate {
    Access access;
    PointerChoice choice;
  };

  // Branches pay only if the local then leaves memory, so all of its accesses must be fit.
  void FindPromotableLocals() {
    for (llvm::Instruction& instruction : context_.function().getEntryBlock()) {
      auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
      const std::optional<uint64_t> size = alloca ? PromotableSize(*alloca) : std::nullopt;
      if (!size) continue;
      const AllocaUses uses = FindUses(*alloca);
      const char* obstacle = FindObstacle(*alloca, *size, uses);
      if (obstacle == nullptr) {
        locals_.insert(alloca);
      } else if (uses.chosen) {
        context_.Missed("LocalStaysInMemory",
                        uses.accesses.empty() ? *alloca : *uses.accesses.front().instruction,
                        llvm::Twine("a local that is reached through a select or phi stays in "
                                    "memory: ") +
                            obstacle);
      }
    }
  }

  const char* FindObstacle(llvm::AllocaInst& alloca, uint64_t size, const AllocaUses& uses) const {
    if (uses.accesses.size() > context_.Setting(kMaxAccesses))
      return "it has more than max-accesses accesses";
    if (uses.escapes) return "it escapes, or has a volatile, atomic or variable-length access";
    if (uses.indexed && size > context_.Setting(kMaxIndexedBytes)) {
      return "it has a run-time index and exceeds max-indexed-bytes";
    }
    for (const Access& access : uses.accesses) {
      if (llvm::getUnderlyingObject(access.address(), /*MaxLookup=*/0) == &alloca) continue;
      if (access.size > context_.Setting(kMaxBytes)) return "an access exceeds max-bytes";
      const auto choice = PointerChoice::Match(access.address(), layout_, [](llvm::Value* object) {
        return llvm::isa<llvm::AllocaInst>(object) || IsConstantObject(object);
      });
      if (!choice || !llvm::is_contained(llvm::make_first_range(choice->arms()), &alloca)) {
        return "its offset is not a constant";
      }
      if (choice->arms().size() > context_.Setting(kMaxArms)) return "a choice exceeds max-arms";
    }
    return nullptr;
  }

  std::optional<PointerChoice> Match(const Access& access) const {
    return PointerChoice::Match(access.address(), layout_, [&](llvm::Value* object) {
      return locals_.contains(object) || (!access.writes && IsConstantObject(object));
    });
  }

  std::optional<Candidate> FindCandidate(llvm::Instruction& instruction) const {
    if (!llvm::isa<llvm::MemIntrinsic, llvm::LoadInst, llvm::StoreInst>(instruction)) {
      return std::nullopt;
    }
    const bool is_copy = llvm::isa<llvm::MemTransferInst>(instruction);
    if (!is_copy && locals_.empty()) return std::nullopt;
    for (const llvm::Use& use : instruction.operands()) {
      const std::optional<Access> access = AsAccess(use);
      if (!access || access->size > context_.Setting(kMaxBytes)) continue;
      const std::optional<PointerChoice> choice = Match(*access);
      if (!choice || !choice->is_chosen() || choice->arms().size() > context_.Setting(kMaxArms)) {
        continue;
      }
      if (llvm::any_of(choice->arms(), [&](const Arm& arm) {
            return IsLocal(arm) || (is_copy && IsConstantObject(arm.first));
          })) {
        return Candidate{*access, *choice};
      }
    }
    return std::nullopt;
  }

  void Rewrite(const Candidate& candidate) {
    llvm::Instruction* instruction = candidate.access.instruction;
    if (llvm::isa<llvm::LoadInst>(instruction)) return RewriteLoad(candidate);
    auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(instruction);
    if (copy == nullptr || !RewriteCopyInLanes(*copy)) BranchOnArm(candidate);
  }

  static void RewriteLoad(const Candidate& candidate) {
    llvm::Instruction* load = candidate.access.instruction;
    const auto read = [&](llvm::IRBuilderBase& builder, const Arm&, llvm::Value* address,
                          bool speculative) {
      llvm::Instruction* clone = builder.Insert(load->clone());
      clone->setOperand(candidate.access.operand, address);
      if (speculative) clone->dropUnknownNonDebugMetadata();
      return clone;
    };
    load->replaceAllUsesWith(ReadChosen(candidate.access, candidate.choice, load->getType(), read));
    load->eraseFromParent();
  }

  // Repeats a store or call for each arm, in a chain of if and else.
  void BranchOnArm(const Candidate& candidate) {
    const auto& [access, choice] = candidate;
    llvm::IRBuilder<> builder(access.instruction);
    llvm::SmallVector<llvm::Value*> addresses, conditions;
    for (const Arm& arm : choice.arms()) {
      addresses.push_back(choice.BuildAddress(arm, builder));
      if (arm != choice.arms().back()) conditions.push_back(choice.BuildIsPicked(arm, builder));
    }
    llvm::Instruction* otherwise = access.instruction;
    for (const auto [i, address] : llvm::enumerate(addresses)) {
      llvm::Instruction* then = otherwise;
      if (i < conditions.size()) {
        llvm::SplitBlockAndInsertIfThenElse(conditions[i], otherwise, &then, &otherwise);
      }
      llvm::Instruction* clone = access.instruction->clone();
      clone->setOperand(access.operand, address);
      clone->insertBefore(then->getIterator());
      work_.emplace_back(clone);  // A copy's other side may be chosen too.
    }
    access.instruction->eraseFromParent();
  }

  // Turns a copy into one value and one store. False if it has no suitable lane.
  bool RewriteCopyInLanes(llvm::MemTransferInst& copy) {
    const std::optional<Access> source = AsAccess(copy.getRawSourceUse());
    const std::optional<Access> destination = AsAccess(copy.getRawDestUse());
    if (!source || !destination) return false;
    const std::optional<PointerChoice> from = Match(*source), to = Match(*destination);
    if (!from || !to || from->arms().size() > context_.Setting(kMaxArms)) return false;

    const llvm::SmallVector<Access> source_accesses = AccessesOfLocals(*from);
    llvm::SmallVector<Access> related = AccessesOfLocals(*to);
    related.append(source_accesses);
    related.push_back(*source);
    llvm::Type* lane = PickLane(related);
    if (lane == nullptr) return false;

    // The source's locals are read without a freeze, so every copy into them gets one.
    llvm::SmallMapVector<llvm::MemIntrinsic*, uint64_t, 4> fills;
    for (const Access& access : source_accesses) {
      auto* fill = llvm::dyn_cast<llvm::MemTransferInst>(access.instruction);
      if (fill == nullptr || fill == &copy || !access.writes) continue;
      if (access.size > context_.Setting(kMaxBytes)) return false;
      fills[fill] = access.size;
    }
    for (const auto& [fill, size] : fills) {
      const Expansion expansion =
          ExpandToLanes(*fill, size, lane, /*source_has_whole_lanes=*/false);
      work_.insert(work_.end(), {expansion.load, expansion.store});
    }

    llvm::FixedVectorType* lanes = LanesOf(lane, source->size, layout_);
    const auto read = [&](llvm::IRBuilderBase& builder, const Arm& arm, llvm::Value* address,
                          bool speculative) {
      const llvm::AAMDNodes aliasing = speculative ? llvm::AAMDNodes() : copy.getAAMetadata();
      return ReadLanes(builder, {address, source->align, IsLocal(arm), aliasing}, lanes).value;
    };
    work_.emplace_back(ReplaceWithStore(copy, ReadChosen(*source, *from, lanes, read)));
    return true;
  }

  static llvm::SmallVector<Access> AccessesOfLocals(const PointerChoice& choice) {
    llvm::SmallVector<Access> accesses;
    for (const Arm& arm : llvm::make_filter_range(choice.arms(), IsLocal)) {
      accesses.append(FindUses(*llvm::cast<llvm::AllocaInst>(arm.first)).accesses);
    }
    return accesses;
  }

  // A type of which all the accesses cover whole, aligned lanes; null if there is no good one.
  llvm::Type* PickLane(llvm::ArrayRef<Access> accesses) const {
    llvm::Type* lane = nullptr;
    unsigned widest = 0;
    for (const Access& access : accesses) {
      if (access.type == nullptr) continue;
      const unsigned bits = access.type->getScalarSizeInBits();
      if (!IsPlainData(access.type) || !llvm::isPowerOf2_32(bits)) return nullptr;
      if (!lane || bits < lane->getScalarSizeInBits()) lane = access.type->getScalarType();
      widest = std::max(widest, bits);
    }
    if (lane == nullptr || lane->getScalarSizeInBits() > 64) {
      lane = llvm::Type::getInt32Ty(context_.function().getContext());
    }
    // Wide fields would be taken apart and put together again; SROA splits such a copy better.
    const unsigned width = lane->getScalarSizeInBits() / 8;
    if (width < 4 && widest > width * 8) return nullptr;
    const auto is_whole = [&](const Access& a) { return a.size % width == 0 && a.align >= width; };
    return llvm::all_of(accesses, is_whole) ? lane : nullptr;
  }

  const Context& context_;
  const llvm::DataLayout& layout_;
  llvm::SmallPtrSet<llvm::Value*, 8> locals_;
  std::deque<llvm::WeakVH> work_;
};

}  // namespace

constinit const Transform kVectorIdiom{
    .info = {"kiln-vector-idiom",
             "Keeps locals out of scratch memory when a copy chooses between addresses",
             kParameters, /*optimising=*/true, /*saves_memory=*/true},
    .is_default_for = &llvm::Triple::isAMDGCN,
    .run = [](const Context& context) { return Rewriter(context).Run(); },
};

}  // namespace kiln::passes
