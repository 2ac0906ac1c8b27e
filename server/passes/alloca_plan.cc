#include "server/passes/alloca_plan.h"

#include <numeric>

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/KnownBits.h"
#include "server/passes/lanes.h"

namespace kiln::passes {
namespace {

constexpr uint64_t kRegisterBytes = 4;
constexpr uint64_t kWidestAccessBytes = 16;
// The vectors that the back end indexes in registers. It turns an index into a shorter one into
// selects, and takes one of any other length through scratch.
constexpr uint64_t kIndirectLanes[] = {9, 10, 11, 12, 16, 32};

uint64_t SizeOf(llvm::Type* type, const llvm::AllocaInst& alloca) {
  return alloca.getDataLayout().getTypeAllocSize(type);
}

uint64_t RegistersFor(uint64_t bytes, const AllocaPlan& plan) {
  return llvm::divideCeil(bytes, std::min(plan.lane_bytes, kRegisterBytes));
}

// The first leaf of a type that has no padding, and whose leaves all have one size; or null.
llvm::Type* UniformLeaf(llvm::Type* type, const llvm::DataLayout& layout) {
  if (type->isArrayTy()) return UniformLeaf(type->getArrayElementType(), layout);
  if (auto* record = llvm::dyn_cast<llvm::StructType>(type)) {
    if (layout.getStructLayout(record)->hasPadding()) return nullptr;
    llvm::Type* first = nullptr;
    for (llvm::Type* field : record->elements()) {
      llvm::Type* leaf = UniformLeaf(field, layout);
      if (first == nullptr) first = leaf;
      if (!leaf || layout.getTypeAllocSize(leaf) != layout.getTypeAllocSize(first)) return nullptr;
    }
    return first;
  }
  const bool fills_slot = layout.getTypeSizeInBits(type) == layout.getTypeAllocSizeInBits(type);
  return fills_slot && (IsPlainData(type) || type->isPointerTy()) ? type->getScalarType() : nullptr;
}

// Folds the chain of GEPs between the alloca and the access into one sum.
std::optional<Site> Locate(const Access& access, const AllocaPlan& plan) {
  const llvm::AllocaInst& alloca = *plan.alloca;
  const uint64_t size = plan.size;
  const llvm::DataLayout& layout = alloca.getDataLayout();
  const unsigned bits = layout.getIndexTypeSizeInBits(alloca.getType());
  Site site{access};
  bool may_wrap = false;
  for (llvm::Value* at = access.address(); at != &alloca;
       at = llvm::cast<llvm::Instruction>(at)->getOperand(0)) {
    auto* gep = llvm::dyn_cast<llvm::GetElementPtrInst>(at);
    if (gep == nullptr) continue;
    const unsigned gep_bits = layout.getIndexTypeSizeInBits(gep->getType());
    llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> terms;
    llvm::APInt constant(gep_bits, 0);
    if (gep_bits < bits || !gep->collectOffset(layout, gep_bits, terms, constant) ||
        !constant.isSignedIntN(32)) {
      return std::nullopt;
    }
    site.constant += constant.getSExtValue();
    for (const auto& [index, scale] : terms) {
      if (!scale.isStrictlyPositive() || !scale.isSignedIntN(32)) return std::nullopt;
      site.terms[index] += scale.getSExtValue();
    }
    may_wrap |= !gep->isInBounds();
    ++site.geps;
  }

  if (!may_wrap && !site.terms.empty()) {
    site.unit = 0;
    for (const auto& [index, scale] : site.terms) site.unit = std::gcd(site.unit, scale);
  }
  llvm::KnownBits key = llvm::KnownBits::makeConstant(plan.AsIndex(0));
  for (auto& [index, scale] : site.terms) {
    scale /= site.unit;
    key = llvm::KnownBits::add(
        key, llvm::KnownBits::mul(llvm::computeKnownBits(index, layout).sextOrTrunc(bits),
                                  llvm::KnownBits::makeConstant(plan.AsIndex(scale))));
  }
  const uint64_t align = std::min(access.align, alloca.getAlign()).value();
  for (uint64_t start = 0; access.size <= size && start <= size - access.size; start += align) {
    const auto position = static_cast<int64_t>(start);
    const llvm::APInt value = plan.AsIndex(site.KeyAt(position));
    if ((position - site.constant) % site.unit == 0 && !key.Zero.intersects(value) &&
        key.One.isSubsetOf(value)) {
      site.positions.push_back(position);
    }
  }
  return site.positions.empty() ? std::nullopt : std::optional(site);
}

// The widest useful lane that no access splits; null if some access cannot be held in lanes.
llvm::Type* PickLane(const AllocaPlan& plan, llvm::Type* leaf) {
  const uint64_t leaf_size = leaf ? SizeOf(leaf, *plan.alloca) : 0;
  uint64_t width = std::max(leaf_size, kRegisterBytes);
  for (const Site& site : plan.sites) {
    width = std::gcd(width, site.access.size);
    for (const int64_t position : site.positions) width = std::gcd(width, position);
  }
  llvm::Type* lane =
      width == leaf_size ? leaf : llvm::Type::getIntNTy(plan.alloca->getContext(), width * 8);
  const auto fits = [&](const Site& site) {
    llvm::Type* type = site.access.type;
    return lane->isPointerTy() ? type && type->getScalarType() == lane : !type || IsPlainData(type);
  };
  return llvm::all_of(plan.sites, fits) ? lane : nullptr;
}

// The back end promotes an array of scalars that is indexed in one step, so stock's code stands.
bool BackEndPromotes(const AllocaPlan& plan) {
  llvm::Type* element = plan.alloca->getAllocatedType();
  while (element->isArrayTy()) element = element->getArrayElementType();
  return llvm::all_of(plan.sites, [&](const Site& site) {
    return site.access.type != nullptr && site.access.type->getScalarType() == element &&
           site.access.address()->getType() == plan.alloca->getType() && site.geps <= 1 &&
           site.terms.size() <= 1 &&
           (site.terms.empty() || site.unit % SizeOf(element, *plan.alloca) == 0);
  });
}

// Instructions, each weighted by how often its block runs.
struct Costs {
  double memory = 0;
  double selects = 0;
  double indirect = 0;
  int64_t growth = 0;  // Not weighted: the words of code that selects add, less those of memory.
};

Costs Weigh(const AllocaPlan& plan, const PlanLimits& limits, const Context& context) {
  const auto& frequencies = context.Get<llvm::BlockFrequencyAnalysis>();
  Costs costs;
  for (const Site& site : plan.sites) {
    const double weight =
        frequencies.getBlockFreq(site.access.instruction->getParent()).getFrequency();
    costs.memory +=
        weight * llvm::divideCeil(site.access.size, kWidestAccessBytes) * limits.access_cost;
    const uint64_t registers = RegistersFor(site.access.size, plan);
    costs.growth -= 2 * registers;
    if (!site.is_indexed()) continue;
    const uint64_t comparisons = site.positions.size() - (site.access.writes ? 0 : 1);
    costs.selects += weight * comparisons * (1 + registers);
    costs.growth += comparisons * (1 + registers);
    // Scale and clamp the index; then, for each register, set it and move.
    costs.indirect += weight * (2 + 3 * registers);
  }
  return costs;
}

// The lanes of the shortest such vector that holds the alloca, or 0.
uint64_t IndirectLanes(const AllocaPlan& plan) {
  const uint64_t* lanes = llvm::lower_bound(kIndirectLanes, plan.registers);
  return plan.registers < kIndirectLanes[0] || lanes == std::end(kIndirectLanes) ? 0 : *lanes;
}

// Indirect addressing takes one index for the whole wave.
bool CanIndexIndirectly(const AllocaPlan& plan, const PlanLimits& limits, const Context& context) {
  const uint64_t lanes = IndirectLanes(plan);
  if (plan.lane_bytes != kRegisterBytes || plan.lane->isPointerTy() || lanes == 0 ||
      lanes > limits.registers) {
    return false;
  }
  const llvm::UniformityInfo& uniformity = context.Get<llvm::UniformityInfoAnalysis>();
  return llvm::all_of(plan.sites, [&](const Site& site) {
    return llvm::all_of(llvm::make_first_range(site.terms),
                        [&](const llvm::Value* index) { return uniformity.isUniform(index); });
  });
}

// Device code is linked before it is compiled, so a function that nothing uses is dead weight in a
// module with kernels. clang leaves such a copy of every OpenCL kernel.
bool NoKernelRuns(const llvm::Function& function) {
  return !function.hasKernelCallingConv() && function.use_empty() &&
         llvm::any_of(*function.getParent(), std::mem_fn(&llvm::Function::hasKernelCallingConv));
}

}  // namespace

llvm::APInt AllocaPlan::AsIndex(int64_t value) const {
  return {alloca->getDataLayout().getIndexTypeSizeInBits(alloca->getType()),
          static_cast<uint64_t>(value), /*isSigned=*/true, /*implicitTrunc=*/true};
}

std::optional<AllocaPlan> PlanAlloca(llvm::AllocaInst& alloca, const PlanLimits& limits,
                                     const Context& context) {
  const std::optional<uint64_t> size = PromotableSize(alloca);
  llvm::Type* type = alloca.getAllocatedType();
  if (!size || !(type->isAggregateType() || type->isVectorTy())) return std::nullopt;
  const AllocaUses uses = FindUses(alloca);
  if (uses.accesses.empty()) return std::nullopt;
  const auto miss = [&](llvm::StringRef event, llvm::StringRef reason) {
    context.Missed(event, *uses.accesses.front().instruction,
                   "a local of " + llvm::Twine(*size) + " bytes is not flattened: " + reason);
    return std::nullopt;
  };

  if (uses.escapes) {
    return miss("Escapes", "it escapes, or has a volatile, atomic or variable-length access");
  }
  if (uses.chosen) return miss("ChosenAddress", "its address passes through a select or phi");
  llvm::Type* leaf = UniformLeaf(type, alloca.getDataLayout());
  if (leaf == nullptr && uses.indexed) {
    return miss("NotHomogeneous", "it has padding, or fields of different sizes");
  }
  constexpr llvm::StringLiteral kOverBudget = "it needs more registers than max-registers leaves";
  if (*size > limits.registers * kRegisterBytes) return miss("OverBudget", kOverBudget);

  AllocaPlan plan{&alloca, *size};
  for (const Access& access : uses.accesses) {
    std::optional<Site> site = Locate(access, plan);
    if (!site) return miss("OutOfBounds", "an access lies outside it");
    plan.sites.push_back(std::move(*site));
  }
  if (BackEndPromotes(plan)) return std::nullopt;
  plan.lane = PickLane(plan, leaf);
  if (plan.lane == nullptr) {
    return miss("UnsupportedAccess", "an access moves bits, an aggregate, or a pointer as data");
  }
  plan.lane_bytes = SizeOf(plan.lane, alloca);
  plan.registers = RegistersFor(*size, plan);
  if (plan.registers > limits.registers) return miss("OverBudget", kOverBudget);

  const Costs costs = Weigh(plan, limits, context);
  plan.indirect = costs.indirect < costs.selects && CanIndexIndirectly(plan, limits, context);
  if (plan.indirect) plan.registers = IndirectLanes(plan);
  if ((plan.indirect ? costs.indirect : costs.selects) > costs.memory) {
    return miss("TooCostly", "the selects would cost more than the memory");
  }
  if (costs.growth > 0 && NoKernelRuns(context.function())) {
    return miss("NotCalled", "that takes more code, and no kernel calls this function");
  }
  return plan;
}

}  // namespace kiln::passes
