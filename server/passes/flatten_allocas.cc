#include "server/passes/flatten_allocas.h"

#include <numeric>
#include <vector>

#include "llvm/Analysis/TargetFolder.h"
#include "llvm/Analysis/ValueTracking.h"
#include "server/passes/alloca_plan.h"
#include "server/passes/lanes.h"

namespace kiln::passes {
namespace {

// As in LLVM's own promotion. Twice this took a small gfx900 kernel from 10 waves to 3.
constexpr Parameter kMaxRegisters{"max-registers", 32,
                                  "the 32-bit registers that a function may spend"};
constexpr Parameter kAccessCost{
    "access-cost", 32, "how many selects and comparisons one access to scratch memory is worth"};
constexpr Parameter kParameters[] = {kMaxRegisters, kAccessCost};

// Reads and writes the lanes at one site, using only constant offsets into the alloca.
class SiteLanes {
 public:
  // Builds the site's index in front of its access.
  SiteLanes(const AllocaPlan& plan, const Site& site) : plan_(plan), site_(site) {
    llvm::IRBuilder<> builder(site.access.instruction);
    if (plan.indirect) {
      first_lane_ = BuildFirstLane(builder);
    } else if (site.is_indexed()) {
      llvm::Value* key = BuildKey(builder);
      for (const int64_t position : site.positions) {
        is_at_.push_back(builder.CreateICmpEQ(key, Index(site.KeyAt(position))));
      }
    }
  }

  llvm::Value* Read(llvm::IRBuilderBase& builder, unsigned lane) const {
    if (plan_.indirect) {
      return builder.CreateExtractElement(LoadVector(builder), LaneIndex(builder, lane));
    }
    llvm::Value* value = LoadLane(builder, site_.positions[0], lane);
    for (size_t i = 1; i < is_at_.size(); ++i) {
      value = builder.CreateSelect(is_at_[i], LoadLane(builder, site_.positions[i], lane), value);
    }
    return value;
  }

  void Write(llvm::IRBuilderBase& builder, unsigned lane, llvm::Value* value) const {
    if (plan_.indirect) {
      llvm::Value* vector = LoadVector(builder);
      builder.CreateAlignedStore(
          builder.CreateInsertElement(vector, value, LaneIndex(builder, lane)), plan_.alloca,
          LaneAlign());
      return;
    }
    for (const auto [i, position] : llvm::enumerate(site_.positions)) {
      llvm::Value* next =
          site_.is_indexed()
              ? builder.CreateSelect(is_at_[i], value, LoadLane(builder, position, lane))
              : value;
      builder.CreateAlignedStore(next, LaneAddress(builder, position, lane), LaneAlign());
    }
  }

 private:
  llvm::Constant* Index(int64_t value) const {
    return llvm::ConstantInt::get(plan_.alloca->getContext(), plan_.AsIndex(value));
  }

  llvm::Value* BuildKey(llvm::IRBuilderBase& builder) const {
    llvm::Value* key = nullptr;
    for (const auto& [index, scale] : site_.terms) {
      llvm::Value* term = builder.CreateSExtOrTrunc(index, Index(0)->getType());
      if (scale != 1) term = builder.CreateMul(term, Index(scale));
      key = key ? builder.CreateAdd(key, term) : term;
    }
    // Freezing makes all uses of the key agree on one position.
    return llvm::isGuaranteedNotToBeUndef(key) ? key : builder.CreateFreeze(key);
  }

  llvm::Value* BuildFirstLane(llvm::IRBuilderBase& builder) const {
    const auto width = static_cast<int64_t>(plan_.lane_bytes);
    llvm::Value* last = Index(site_.positions.back() / width);
    if (!site_.is_indexed()) return last;
    const int64_t common = std::gcd(width, std::gcd(site_.unit, site_.constant));
    llvm::Value* scaled = builder.CreateMul(BuildKey(builder), Index(site_.unit / common));
    llvm::Value* lane = builder.CreateUDiv(
        builder.CreateAdd(scaled, Index(site_.constant / common)), Index(width / common));
    // Unlike the store that it replaces, an insertelement may be speculated, and on the GPU one
    // that is out of range overwrites some other register.
    return builder.CreateBinaryIntrinsic(llvm::Intrinsic::umin, lane, last);
  }

  llvm::Value* LaneIndex(llvm::IRBuilderBase& builder, unsigned lane) const {
    return builder.CreateNUWAdd(first_lane_, Index(lane));
  }

  llvm::Align LaneAlign() const {
    return llvm::commonAlignment(plan_.alloca->getAlign(), plan_.lane_bytes);
  }

  llvm::Value* LaneAddress(llvm::IRBuilderBase& builder, int64_t position, unsigned lane) const {
    return builder.CreateInBoundsPtrAdd(plan_.alloca, Index(position + lane * plan_.lane_bytes));
  }

  llvm::Value* LoadLane(llvm::IRBuilderBase& builder, int64_t position, unsigned lane) const {
    return builder.CreateAlignedLoad(plan_.lane, LaneAddress(builder, position, lane), LaneAlign());
  }

  llvm::Value* LoadVector(llvm::IRBuilderBase& builder) const {
    return builder.CreateAlignedLoad(plan_.alloca->getAllocatedType(), plan_.alloca, LaneAlign());
  }

  const AllocaPlan& plan_;
  const Site& site_;
  llvm::Value* first_lane_ = nullptr;
  llvm::SmallVector<llvm::Value*> is_at_;  // For each position of an indexed site.
};

// Replaces a load or store of `count` lanes.
void RewriteInLanes(llvm::Instruction& access, llvm::Type* lane, unsigned count,
                    const SiteLanes& site) {
  llvm::IRBuilder<llvm::TargetFolder> builder(access.getContext(),
                                              llvm::TargetFolder(access.getDataLayout()));
  builder.SetInsertPoint(&access);
  llvm::Type* lanes = count == 1 ? lane : llvm::FixedVectorType::get(lane, count);
  if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&access)) {
    llvm::Value* stored = CastToLanes(builder, store->getValueOperand(), lanes);
    for (unsigned i = 0; i < count; ++i) {
      site.Write(builder, i, count == 1 ? stored : builder.CreateExtractElement(stored, i));
    }
  } else {
    llvm::Value* loaded = llvm::PoisonValue::get(lanes);
    for (unsigned i = 0; i < count; ++i) {
      llvm::Value* value = site.Read(builder, i);
      loaded = count == 1 ? value : builder.CreateInsertElement(loaded, value, i);
    }
    access.replaceAllUsesWith(builder.CreateBitCast(loaded, access.getType()));
  }
  access.eraseFromParent();
}

void Flatten(const AllocaPlan& plan) {
  if (plan.indirect)
    plan.alloca->setAllocatedType(llvm::FixedVectorType::get(plan.lane, plan.registers));
  // An index may itself be loaded from the alloca, so indices are read before any load goes.
  std::vector<SiteLanes> site_lanes;
  site_lanes.reserve(plan.sites.size());
  for (const Site& site : plan.sites) site_lanes.emplace_back(plan, site);

  // A copy within the alloca is two sites.
  llvm::DenseMap<llvm::Instruction*, Expansion> expansions;
  for (const Site& site : plan.sites) {
    if (site.access.type != nullptr || expansions.contains(site.access.instruction)) continue;
    expansions[site.access.instruction] =
        ExpandToLanes(*llvm::cast<llvm::MemIntrinsic>(site.access.instruction), site.access.size,
                      plan.lane, /*source_has_whole_lanes=*/!site.access.writes);
  }

  for (const auto [site, lanes] : llvm::zip_equal(plan.sites, site_lanes)) {
    llvm::Instruction* access = site.access.instruction;
    if (site.access.type == nullptr) {
      const Expansion& expansion = expansions.at(access);
      access =
          site.access.writes ? static_cast<llvm::Instruction*>(expansion.store) : expansion.load;
    }
    RewriteInLanes(*access, plan.lane, site.access.size / plan.lane_bytes, lanes);
  }
}

bool FlattenAllocas(const Context& context) {
  llvm::SmallVector<llvm::AllocaInst*> allocas;
  for (llvm::Instruction& instruction : context.function().getEntryBlock()) {
    if (auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) allocas.push_back(alloca);
  }
  uint64_t budget = context.Setting(kMaxRegisters);
  bool changed = false;
  for (llvm::AllocaInst* alloca : allocas) {
    const std::optional<AllocaPlan> plan =
        PlanAlloca(*alloca, {budget, context.Setting(kAccessCost)}, context);
    if (!plan) continue;
    if (!context.may_change()) return true;
    context.Passed("Flattened", *plan->sites.front().access.instruction,
                   "moved a local into " + llvm::Twine(plan->registers) + " registers");
    Flatten(*plan);
    context.ForgetAnalyses();
    budget -= plan->registers;
    changed = true;
  }
  if (changed) context.PromoteAllocas();
  return changed;
}

}  // namespace

constinit const Transform kFlattenAllocas{
    .info = {"kiln-flatten-allocas", "Moves small structs and arrays into registers", kParameters,
             /*optimising=*/true, /*saves_memory=*/true},
    .is_default_for = &llvm::Triple::isAMDGCN,
    .run = FlattenAllocas,
};

}  // namespace kiln::passes
