#include "server/passes/narrow_masked_mem.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

namespace kiln::passes {
namespace {

constexpr Parameter kMaxShuffles{
    "max-shuffles", 0,
    "how many slides and merges may replace a mask; on RISC-V one already costs more"};
constexpr Parameter kParameters[] = {kMaxShuffles};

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

bool HasWholeLanes(const llvm::Instruction& access, llvm::Type* type) {
  const llvm::DataLayout& layout = access.getDataLayout();
  llvm::Type* lane = type->getScalarType();
  return layout.getTypeSizeInBits(lane) == layout.getTypeAllocSizeInBits(lane);
}

bool IsLegal(const Run& run, const Context& context) {
  if (HasWholeLanes(*run.call, run.type)) return true;
  context.Missed("PackedLanes", *run.call, "a lane does not fill a whole number of aligned bytes");
  return false;
}

bool TargetHasMasks(const Run& run, const Context& context) {
  const llvm::TargetTransformInfo& target = context.Get<llvm::TargetIRAnalysis>();
  const unsigned space = run.address()->getType()->getPointerAddressSpace();
  if (run.is_load() ? target.isLegalMaskedLoad(run.type, run.align(), space)
                    : target.isLegalMaskedStore(run.type, run.align(), space)) {
    return true;
  }
  context.Missed("NoGain", *run.call, "the target splits this access into its true lanes anyway");
  return false;
}

// The accesses with one and the same run. Narrowed together with the arithmetic between them, they
// need no shuffle, and the whole computation takes fewer registers.
struct Group {
  llvm::SmallVector<Run, 2> loads, stores;
  // The stores, and the operations that serve only them, each before its operands.
  llvm::SmallSetVector<llvm::Instruction*, 8> web;
};

bool IsLaneWise(const llvm::Instruction& operation) {
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&operation)) {
    return llvm::isTriviallyVectorizable(call->getIntrinsicID());
  }
  return llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CmpInst, llvm::SelectInst>(
             operation) ||
         (operation.isCast() && !llvm::isa<llvm::BitCastInst>(operation));
}

bool IsPlainLoad(const llvm::Instruction& operation) {
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(&operation);
  return load != nullptr && load->isSimple() && HasWholeLanes(*load, load->getType());
}

auto VectorOperands(llvm::Instruction& operation) {
  return llvm::make_filter_range(operation.operand_values(), [](const llvm::Value* operand) {
    return operand->getType()->isVectorTy();
  });
}

bool ServesOnly(const llvm::Value& value, const Group& group) {
  return llvm::all_of(value.users(), [&](const llvm::User* user) {
    return group.web.contains(llvm::cast<llvm::Instruction>(user));
  });
}

void FindWeb(Group& group) {
  for (const Run& store : group.stores) group.web.insert(store.call);
  for (size_t next = 0; next < group.web.size(); ++next) {
    for (llvm::Value* operand : VectorOperands(*group.web[next])) {
      auto* operation = llvm::dyn_cast<llvm::Instruction>(operand);
      if (operation != nullptr && (IsLaneWise(*operation) || IsPlainLoad(*operation)) &&
          ServesOnly(*operation, group)) {
        group.web.insert(operation);
      }
    }
  }
}

unsigned ShufflesAfter(const Run& load, const Group& group) {
  if (ServesOnly(*load.call, group)) return 0;
  return (load.first != 0) +
         !llvm::PatternMatch::match(load.passthrough(), llvm::PatternMatch::m_Undef());
}

// The inputs of the web that would have to slide down to lane 0.
unsigned ShufflesBeforeStores(const Group& group, unsigned limit) {
  if (group.stores.empty() || group.stores.front().first == 0) return 0;
  llvm::SmallPtrSet<const llvm::Value*, 8> inputs;
  for (llvm::Instruction* operation : group.web) inputs.insert_range(VectorOperands(*operation));
  for (llvm::Instruction* operation : group.web) inputs.erase(operation);
  for (const Run& load : group.loads) {
    if (ShufflesAfter(load, group) <= limit) inputs.erase(load.call);
  }
  return llvm::count_if(inputs, [](const llvm::Value* input) {
    return !llvm::isa<llvm::Constant>(input) && llvm::getSplatValue(input) == nullptr;
  });
}

void DropWhatDoesNotPay(Group& group, const Context& context) {
  const unsigned limit = context.Setting(kMaxShuffles);
  if (ShufflesBeforeStores(group, limit) > limit) {
    for (const Run& store : group.stores) {
      context.Missed("CostlyShuffle", *store.call, "sliding the lanes costs more than the mask");
    }
    group.stores.clear();
    group.web.clear();
  }
  llvm::erase_if(group.loads, [&](const Run& load) {
    if (ShufflesAfter(load, group) <= limit) return false;
    context.Missed("CostlyShuffle", *load.call,
                   "sliding the lanes, or merging the passthrough, costs more than the mask");
    return true;
  });
}

// Rewrites one group.
class Narrower {
 public:
  Narrower(unsigned first, unsigned count) : first_(first), count_(count) {}

  void Narrow(const Group& group) {
    for (const Run& load : group.loads) {
      narrow_[load.call] = BuildLoad(*load.call, load.address(), load.align());
    }
    for (llvm::Instruction* operation :
         llvm::reverse(llvm::drop_begin(group.web, group.stores.size()))) {
      narrow_.insert({operation, BuildOperation(*operation)});
    }
    for (const Run& store : group.stores) BuildStore(store);

    for (llvm::Instruction* wide : group.web) wide->eraseFromParent();
    for (const Run& load : group.loads) {
      if (!load.call->use_empty()) load.call->replaceAllUsesWith(Widen(load));
      load.call->eraseFromParent();
    }
  }

 private:
  llvm::Type* NarrowType(const llvm::Value& wide) const {
    return llvm::FixedVectorType::get(wide.getType()->getScalarType(), count_);
  }

  llvm::Value* LanesOf(llvm::Value* wide, llvm::IRBuilderBase& builder) const {
    if (!wide->getType()->isVectorTy()) return wide;
    if (llvm::Value* narrow = narrow_.lookup(wide)) return narrow;
    if (llvm::Value* scalar = llvm::getSplatValue(wide))
      return builder.CreateVectorSplat(count_, scalar);
    return builder.CreateShuffleVector(wide, llvm::createSequentialMask(first_, count_, 0));
  }

  std::pair<llvm::Value*, llvm::Align> BuildAddress(llvm::Instruction& access, llvm::Value* base,
                                                    llvm::Align align) const {
    const uint64_t offset =
        first_ * access.getDataLayout().getTypeAllocSize(access.getAccessType()->getScalarType());
    llvm::IRBuilder<> builder(&access);
    return {offset == 0 ? base : builder.CreateConstGEP1_64(builder.getInt8Ty(), base, offset),
            llvm::commonAlignment(align, offset)};
  }

  static llvm::Instruction* WithMetadata(llvm::Instruction* access, const llvm::Instruction& wide) {
    access->copyMetadata(wide, {llvm::LLVMContext::MD_tbaa, llvm::LLVMContext::MD_alias_scope,
                                llvm::LLVMContext::MD_noalias, llvm::LLVMContext::MD_nontemporal,
                                llvm::LLVMContext::MD_access_group});
    return access;
  }

  llvm::Value* BuildLoad(llvm::Instruction& wide, llvm::Value* base, llvm::Align base_align) const {
    const auto [address, align] = BuildAddress(wide, base, base_align);
    return WithMetadata(
        llvm::IRBuilder<>(&wide).CreateAlignedLoad(NarrowType(wide), address, align), wide);
  }

  void BuildStore(const Run& store) const {
    llvm::IRBuilder<> builder(store.call);
    llvm::Value* value = LanesOf(store.call->getArgOperand(0), builder);
    const auto [address, align] = BuildAddress(*store.call, store.address(), store.align());
    WithMetadata(builder.CreateAlignedStore(value, address, align), *store.call);
  }

  llvm::Value* BuildOperation(llvm::Instruction& wide) const {
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&wide)) {
      return BuildLoad(wide, load->getPointerOperand(), load->getAlign());
    }
    llvm::IRBuilder<> builder(&wide);
    if (auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&wide)) {
      llvm::SmallVector<llvm::Value*> arguments;
      for (llvm::Value* argument : call->args()) arguments.push_back(LanesOf(argument, builder));
      return builder.CreateIntrinsic(NarrowType(wide), call->getIntrinsicID(), arguments,
                                     llvm::isa<llvm::FPMathOperator>(call) ? call : nullptr);
    }
    llvm::Instruction* narrow = wide.clone();
    narrow->mutateType(NarrowType(wide));
    for (llvm::Use& operand : narrow->operands()) operand = LanesOf(operand, builder);
    return builder.Insert(narrow);
  }

  llvm::Value* Widen(const Run& load) const {
    const unsigned lanes = load.type->getNumElements();
    llvm::SmallVector<int> spread, merge;
    for (unsigned lane = 0; lane < lanes; ++lane) {
      const bool is_loaded = lane >= first_ && lane < first_ + count_;
      spread.push_back(is_loaded ? lane - first_ : llvm::PoisonMaskElem);
      merge.push_back(is_loaded ? lane : lanes + lane);
    }
    llvm::IRBuilder<> builder(load.call);
    llvm::Value* value = builder.CreateShuffleVector(narrow_.at(load.call), spread);
    if (llvm::isa<llvm::PoisonValue>(load.passthrough())) return value;
    return builder.CreateShuffleVector(value, load.passthrough(), merge);
  }

  unsigned first_;
  unsigned count_;
  llvm::DenseMap<llvm::Value*, llvm::Value*> narrow_;
};

bool NarrowMaskedAccesses(const Context& context) {
  llvm::MapVector<std::pair<unsigned, unsigned>, Group> groups;
  for (llvm::Instruction& instruction : llvm::instructions(context.function())) {
    const std::optional<Run> run = MatchRun(instruction, context);
    if (!run || !IsLegal(*run, context) || !TargetHasMasks(*run, context)) continue;
    Group& group = groups[{run->first, run->count}];
    (run->is_load() ? group.loads : group.stores).push_back(*run);
  }
  bool changed = false;
  for (auto& [lanes, group] : groups) {
    FindWeb(group);
    DropWhatDoesNotPay(group, context);
    for (const Run& run : llvm::concat<Run>(group.loads, group.stores)) {
      context.Passed(run.is_load() ? "LoadNarrowed" : "StoreNarrowed", *run.call,
                     "replaced the mask by a plain access to " + llvm::Twine(run.count) + " of " +
                         llvm::Twine(run.type->getNumElements()) + " lanes");
      changed = true;
    }
    Narrower(lanes.first, lanes.second).Narrow(group);
  }
  return changed;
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
