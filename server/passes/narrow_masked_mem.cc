#include "server/passes/narrow_masked_mem.h"

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/Utils/Local.h"

namespace kiln::passes {
namespace {

constexpr Parameter kMaxDepth{
    "max-depth", 8, "how many lane-wise operations in front of a store are narrowed with it"};
constexpr Parameter kMergePassthrough{
    "merge-passthrough", 1,
    "which passthroughs a narrowed load is merged with: 0 none, 1 constants, 2 any"};
constexpr Parameter kParameters[] = {kMaxDepth, kMergePassthrough};

// A masked access whose true lanes are `first` to `first + count - 1`.
struct Run {
  llvm::IntrinsicInst* call;
  llvm::FixedVectorType* type;
  unsigned first = 0;
  unsigned count = 0;

  bool is_load() const { return call->getIntrinsicID() == llvm::Intrinsic::masked_load; }
  unsigned address_operand() const { return is_load() ? 0 : 1; }
  llvm::Value* address() const { return call->getArgOperand(address_operand()); }
  llvm::Value* mask() const { return call->getArgOperand(address_operand() + 1); }
  llvm::Value* passthrough() const { return call->getArgOperand(2); }
  llvm::Align align() const { return call->getParamAlign(address_operand()).valueOrOne(); }
  bool Covers(unsigned lane) const { return lane >= first && lane < first + count; }
};

std::optional<Run> MatchRun(llvm::Instruction& instruction, const Context& context) {
  auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  if (call == nullptr || (call->getIntrinsicID() != llvm::Intrinsic::masked_load &&
                          call->getIntrinsicID() != llvm::Intrinsic::masked_store)) {
    return std::nullopt;
  }
  Run run{call, llvm::dyn_cast<llvm::FixedVectorType>(call->getAccessType())};
  const auto* mask = llvm::dyn_cast<llvm::Constant>(run.mask());
  if (run.type == nullptr || mask == nullptr || mask->isNullValue()) return std::nullopt;

  for (unsigned lane = 0; lane < run.type->getNumElements(); ++lane) {
    const auto* bit = llvm::dyn_cast_or_null<llvm::ConstantInt>(mask->getAggregateElement(lane));
    if (bit == nullptr) {
      context.Missed("UndefinedLane", *call, "a lane of the mask is neither true nor false");
      return std::nullopt;
    }
    if (bit->isZero()) continue;
    if (run.count == 0) run.first = lane;
    if (lane != run.first + run.count++) {
      context.Missed("NotOneRun", *call, "the true lanes of the mask are not adjacent");
      return std::nullopt;
    }
  }
  return run;
}

bool IsLegal(const Run& run, const Context& context) {
  const llvm::DataLayout& layout = run.call->getDataLayout();
  llvm::Type* lane = run.type->getElementType();
  if (layout.getTypeSizeInBits(lane) == layout.getTypeAllocSizeInBits(lane)) return true;
  context.Missed("PackedLanes", *run.call, "a lane does not fill a whole number of aligned bytes");
  return false;
}

bool Pays(const Run& run, const Context& context) {
  const llvm::TargetTransformInfo& target = context.Get<llvm::TargetIRAnalysis>();
  const unsigned space = run.address()->getType()->getPointerAddressSpace();
  if (!(run.is_load() ? target.isLegalMaskedLoad(run.type, run.align(), space)
                      : target.isLegalMaskedStore(run.type, run.align(), space))) {
    context.Missed("NoGain", *run.call, "the target splits this access into its true lanes anyway");
    return false;
  }
  if (!run.is_load() || llvm::isa<llvm::UndefValue>(run.passthrough())) return true;
  if (context.Setting(kMergePassthrough) >=
      (llvm::isa<llvm::Constant>(run.passthrough()) ? 1 : 2)) {
    return true;
  }
  context.Missed("CostlyPassthrough", *run.call,
                 "merging with the passthrough would cost more than the mask");
  return false;
}

std::pair<llvm::Value*, llvm::Align> BuildAddress(const Run& run, llvm::IRBuilderBase& builder) {
  const uint64_t offset =
      run.first * run.call->getDataLayout().getTypeAllocSize(run.type->getElementType());
  return {offset == 0 ? run.address()
                      : builder.CreateConstGEP1_64(builder.getInt8Ty(), run.address(), offset),
          llvm::commonAlignment(run.align(), offset)};
}

void KeepMetadata(const Run& run, llvm::Instruction& access) {
  access.copyMetadata(*run.call, {llvm::LLVMContext::MD_tbaa, llvm::LLVMContext::MD_alias_scope,
                                  llvm::LLVMContext::MD_noalias, llvm::LLVMContext::MD_nontemporal,
                                  llvm::LLVMContext::MD_access_group});
}

void NarrowLoad(const Run& run) {
  llvm::IRBuilder<> builder(run.call);
  const auto [address, align] = BuildAddress(run, builder);
  llvm::LoadInst* load = builder.CreateAlignedLoad(
      llvm::FixedVectorType::get(run.type->getElementType(), run.count), address, align);
  KeepMetadata(run, *load);

  const unsigned lanes = run.type->getNumElements();
  llvm::SmallVector<int> widen, merge;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    widen.push_back(run.Covers(lane) ? lane - run.first : llvm::PoisonMaskElem);
    merge.push_back(run.Covers(lane) ? lane : lanes + lane);
  }
  llvm::Value* value = builder.CreateShuffleVector(load, widen);
  if (!llvm::isa<llvm::PoisonValue>(run.passthrough())) {
    value = builder.CreateShuffleVector(value, run.passthrough(), merge);
  }
  run.call->replaceAllUsesWith(value);
  run.call->eraseFromParent();
}

// Computes only some lanes of a value. Reaching back to a narrowed load cancels its shuffle, and
// lets the whole computation use fewer registers.
class LaneExtractor {
 public:
  LaneExtractor(llvm::IRBuilderBase& builder, unsigned count) : builder_(builder), count_(count) {}

  llvm::Value* Extract(llvm::Value* value, unsigned first, unsigned depth) {
    if (!value->getType()->isVectorTy()) return value;  // The condition of a select.
    if (llvm::Value* known = extracted_.lookup({value, first})) return known;
    llvm::Value* result = Build(value, first, depth);
    extracted_[{value, first}] = result;
    return result;
  }

 private:
  llvm::Value* Build(llvm::Value* value, unsigned first, unsigned depth) {
    if (first == 0 && Lanes(value) == count_) return value;
    if (const auto source = ShuffleSource(value, first)) {
      return Extract(source->first, source->second, depth);
    }
    auto* operation = llvm::dyn_cast<llvm::Instruction>(value);
    if (depth == 0 || operation == nullptr || !IsLaneWise(*operation) ||
        operation->getParent() != builder_.GetInsertBlock() || !operation->hasOneUser()) {
      return builder_.CreateShuffleVector(value, llvm::createSequentialMask(first, count_, 0));
    }
    llvm::Instruction* narrow = operation->clone();
    narrow->mutateType(llvm::FixedVectorType::get(value->getType()->getScalarType(), count_));
    for (llvm::Use& operand : narrow->operands()) operand = Extract(operand, first, depth - 1);
    narrow->insertBefore(builder_.GetInsertPoint());
    return narrow;
  }

  static unsigned Lanes(const llvm::Value* value) {
    return llvm::cast<llvm::FixedVectorType>(value->getType())->getNumElements();
  }

  static bool IsLaneWise(const llvm::Instruction& operation) {
    return llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CmpInst, llvm::SelectInst>(
               operation) ||
           (operation.isCast() && !llvm::isa<llvm::BitCastInst>(operation));
  }

  // Where the wanted lanes lie side by side in the first operand of a shuffle, if they do.
  std::optional<std::pair<llvm::Value*, unsigned>> ShuffleSource(llvm::Value* value,
                                                                 unsigned first) const {
    auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(value);
    if (shuffle == nullptr) return std::nullopt;
    const llvm::ArrayRef<int> mask = shuffle->getShuffleMask().slice(first, count_);
    if (mask[0] < 0 || mask[0] + count_ > Lanes(shuffle->getOperand(0)) ||
        !llvm::equal(mask, llvm::createSequentialMask(mask[0], count_, 0))) {
      return std::nullopt;
    }
    return std::pair(shuffle->getOperand(0), mask[0]);
  }

  llvm::IRBuilderBase& builder_;
  unsigned count_;
  llvm::DenseMap<std::pair<llvm::Value*, unsigned>, llvm::Value*> extracted_;
};

// Returns the wide value, which may now be dead.
llvm::Value* NarrowStore(const Run& run, unsigned depth) {
  llvm::IRBuilder<> builder(run.call);
  llvm::Value* wide = run.call->getArgOperand(0);
  llvm::Value* value = LaneExtractor(builder, run.count).Extract(wide, run.first, depth);
  const auto [address, align] = BuildAddress(run, builder);
  KeepMetadata(run, *builder.CreateAlignedStore(value, address, align));
  run.call->eraseFromParent();
  return wide;
}

bool NarrowMaskedAccesses(const Context& context) {
  llvm::SmallVector<Run> loads, stores;
  for (llvm::Instruction& instruction : llvm::instructions(context.function())) {
    const std::optional<Run> run = MatchRun(instruction, context);
    if (!run || !IsLegal(*run, context) || !Pays(*run, context)) continue;
    context.Passed(run->is_load() ? "LoadNarrowed" : "StoreNarrowed", instruction,
                   "replaced the mask by a plain access to " + llvm::Twine(run->count) + " of " +
                       llvm::Twine(run->type->getNumElements()) + " lanes");
    (run->is_load() ? loads : stores).push_back(*run);
  }
  // Loads go first, so that stores find their shuffles.
  llvm::for_each(loads, NarrowLoad);
  llvm::SmallVector<llvm::WeakTrackingVH> unused;
  for (const Run& run : stores) {
    llvm::Value* wide = NarrowStore(run, context.Setting(kMaxDepth));
    if (llvm::isa<llvm::Instruction>(wide)) unused.emplace_back(wide);
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
  return !loads.empty() || !stores.empty();
}

}  // namespace

constinit const Transform kNarrowMaskedMem{
    .info = {"kiln-narrow-masked-mem",
             "Turns a masked access with one constant run of lanes into a plain access",
             kParameters},
    .is_default_for = &llvm::Triple::isRISCV,
    .run = NarrowMaskedAccesses,
};

}  // namespace kiln::passes
