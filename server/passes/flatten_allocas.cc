#include "server/passes/flatten_allocas.h"

#include <numeric>

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Support/KnownBits.h"
#include "server/passes/alloca_uses.h"
#include "server/passes/lanes.h"

namespace kiln::passes {
namespace {

constexpr Parameter kMaxRegisters{
    "max-registers", 64,
    "the 32-bit registers that a function may spend; half where a work group can exceed 512"};
constexpr Parameter kAccessCost{
    "access-cost", 32, "how many selects and comparisons one access to scratch memory is worth"};
constexpr Parameter kParameters[] = {kMaxRegisters, kAccessCost};

constexpr uint64_t kRegisterBytes = 4;
constexpr uint64_t kWidestAccessBytes = 16;

// Where an access lands: at the byte `constant + unit * key`, with the key a sum of scaled indices.
struct Site {
  Access access;
  int64_t constant = 0;
  int64_t unit = 1;
  llvm::SmallMapVector<llvm::Value*, int64_t, 2> terms = {};
  unsigned geps = 0;
  llvm::SmallVector<int64_t> positions = {};  // The bytes at which it can start.

  int64_t KeyAt(int64_t position) const { return (position - constant) / unit; }
};

struct Plan {
  llvm::AllocaInst* alloca;
  llvm::Type* lane = nullptr;
  uint64_t registers = 0;
  llvm::SmallVector<Site> sites = {};
};

uint64_t SizeOf(llvm::Type* type, const llvm::AllocaInst& alloca) {
  return alloca.getDataLayout().getTypeAllocSize(type);
}

llvm::IntegerType* IndexType(const llvm::AllocaInst& alloca) {
  return llvm::cast<llvm::IntegerType>(alloca.getDataLayout().getIndexType(alloca.getType()));
}

llvm::APInt AsIndex(int64_t value, const llvm::AllocaInst& alloca) {
  return {IndexType(alloca)->getBitWidth(), static_cast<uint64_t>(value), /*isSigned=*/true,
          /*implicitTrunc=*/true};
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
std::optional<Site> Locate(const Access& access, const llvm::AllocaInst& alloca, uint64_t size) {
  const llvm::DataLayout& layout = alloca.getDataLayout();
  const unsigned bits = IndexType(alloca)->getBitWidth();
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
  llvm::KnownBits key = llvm::KnownBits::makeConstant(AsIndex(0, alloca));
  for (auto& [index, scale] : site.terms) {
    scale /= site.unit;
    key = llvm::KnownBits::add(
        key, llvm::KnownBits::mul(llvm::computeKnownBits(index, layout).sextOrTrunc(bits),
                                  llvm::KnownBits::makeConstant(AsIndex(scale, alloca))));
  }
  const uint64_t align = std::min(access.align, alloca.getAlign()).value();
  for (uint64_t start = 0; access.size <= size && start <= size - access.size; start += align) {
    const auto position = static_cast<int64_t>(start);
    const llvm::APInt value = AsIndex(site.KeyAt(position), alloca);
    if ((position - site.constant) % site.unit == 0 && !key.Zero.intersects(value) &&
        key.One.isSubsetOf(value)) {
      site.positions.push_back(position);
    }
  }
  return site.positions.empty() ? std::nullopt : std::optional(site);
}

// The widest useful lane that no access splits; null if some access cannot be held in lanes.
llvm::Type* PickLane(const Plan& plan, llvm::Type* leaf) {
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

// The back end promotes an array of scalars that is indexed in one step. It can use indirect
// register addressing for a uniform index, which beats a long chain of selects.
bool BackEndPromotes(const Plan& plan) {
  llvm::Type* element = plan.alloca->getAllocatedType();
  while (element->isArrayTy()) element = element->getArrayElementType();
  return llvm::all_of(plan.sites, [&](const Site& site) {
    return site.access.type != nullptr && site.access.type->getScalarType() == element &&
           site.access.address()->getType() == plan.alloca->getType() && site.geps <= 1 &&
           site.terms.size() <= 1 &&
           (site.terms.empty() || site.unit % SizeOf(element, *plan.alloca) == 0);
  });
}

// Weighs the selects against the accesses that they replace, by how often each runs.
bool Pays(const Plan& plan, const Context& context) {
  const auto& frequencies = context.Get<llvm::BlockFrequencyAnalysis>();
  const uint64_t bytes_per_select = std::min(SizeOf(plan.lane, *plan.alloca), kRegisterBytes);
  double in_registers = 0, in_memory = 0;
  for (const Site& site : plan.sites) {
    const double weight =
        frequencies.getBlockFreq(site.access.instruction->getParent()).getFrequency();
    const uint64_t positions = site.positions.size();
    const uint64_t comparisons = site.access.writes && positions > 1 ? positions : positions - 1;
    in_registers +=
        weight * comparisons * (1 + llvm::divideCeil(site.access.size, bytes_per_select));
    in_memory += weight * llvm::divideCeil(site.access.size, kWidestAccessBytes) *
                 context.Setting(kAccessCost);
  }
  return in_registers <= in_memory;
}

std::optional<Plan> MakePlan(llvm::AllocaInst& alloca, uint64_t budget, const Context& context) {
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
  if (*size > budget * kRegisterBytes) return miss("OverBudget", kOverBudget);

  Plan plan{&alloca};
  for (const Access& access : uses.accesses) {
    std::optional<Site> site = Locate(access, alloca, *size);
    if (!site) return miss("OutOfBounds", "an access lies outside it");
    plan.sites.push_back(std::move(*site));
  }
  if (BackEndPromotes(plan)) return std::nullopt;
  plan.lane = PickLane(plan, leaf);
  if (plan.lane == nullptr) {
    return miss("UnsupportedAccess", "an access moves bits, an aggregate, or a pointer as data");
  }
  plan.registers = llvm::divideCeil(*size, std::min(SizeOf(plan.lane, alloca), kRegisterBytes));
  if (plan.registers > budget) return miss("OverBudget", kOverBudget);
  if (!Pays(plan, context)) return miss("TooCostly", "the selects would cost more than the memory");
  return plan;
}

// One condition for each position of a site, built in front of its access.
llvm::SmallVector<llvm::Value*> BuildConditions(const Site& site, const llvm::AllocaInst& alloca) {
  llvm::IRBuilder<> builder(site.access.instruction);
  if (site.positions.size() == 1) return {builder.getTrue()};
  llvm::Value* key = nullptr;
  for (const auto& [index, scale] : site.terms) {
    llvm::Value* term = builder.CreateSExtOrTrunc(index, IndexType(alloca));
    if (scale != 1) term = builder.CreateMul(term, builder.getInt(AsIndex(scale, alloca)));
    key = key ? builder.CreateAdd(key, term) : term;
  }
  // The comparisons must agree on one position.
  if (!llvm::isGuaranteedNotToBeUndef(key)) key = builder.CreateFreeze(key);
  return llvm::map_to_vector(site.positions, [&](int64_t position) {
    return builder.CreateICmpEQ(key, builder.getInt(AsIndex(site.KeyAt(position), alloca)));
  });
}

// Replaces a load or store by accesses to single lanes at constant offsets.
void RewriteInLanes(llvm::Instruction& access, const Plan& plan, const Site& site,
                    llvm::ArrayRef<llvm::Value*> conditions) {
  llvm::IRBuilder<> builder(&access);
  const uint64_t width = SizeOf(plan.lane, *plan.alloca);
  const llvm::Align align = llvm::commonAlignment(plan.alloca->getAlign(), width);
  const unsigned count = site.access.size / width;
  llvm::Type* lanes = count == 1 ? plan.lane : llvm::FixedVectorType::get(plan.lane, count);
  const auto address = [&](int64_t position, unsigned lane) {
    const llvm::APInt offset = AsIndex(position + lane * width, *plan.alloca);
    return builder.CreateInBoundsPtrAdd(plan.alloca, builder.getInt(offset));
  };

  if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&access)) {
    llvm::Value* stored = CastToLanes(builder, store->getValueOperand(), lanes);
    for (unsigned lane = 0; lane < count; ++lane) {
      llvm::Value* value = count == 1 ? stored : builder.CreateExtractElement(stored, lane);
      for (const auto [position, condition] : llvm::zip_equal(site.positions, conditions)) {
        llvm::Value* slot = address(position, lane);
        llvm::Value* next =
            conditions.size() == 1
                ? value
                : builder.CreateSelect(condition, value,
                                       builder.CreateAlignedLoad(plan.lane, slot, align));
        builder.CreateAlignedStore(next, slot, align);
      }
    }
  } else {
    llvm::Value* loaded = llvm::PoisonValue::get(lanes);
    for (unsigned lane = 0; lane < count; ++lane) {
      llvm::Value* value = nullptr;
      for (const auto [position, condition] : llvm::zip_equal(site.positions, conditions)) {
        llvm::Value* here = builder.CreateAlignedLoad(plan.lane, address(position, lane), align);
        value = value ? builder.CreateSelect(condition, here, value) : here;
      }
      loaded = count == 1 ? value : builder.CreateInsertElement(loaded, value, lane);
    }
    access.replaceAllUsesWith(builder.CreateBitCast(loaded, access.getType()));
  }
  access.eraseFromParent();
}

void Flatten(const Plan& plan) {
  // An index may itself be loaded from the alloca, so indices are read before any load goes.
  const auto conditions = llvm::map_to_vector(
      plan.sites, [&](const Site& site) { return BuildConditions(site, *plan.alloca); });

  // A copy within the alloca is two sites.
  llvm::DenseMap<llvm::Instruction*, Expansion> expansions;
  for (const Site& site : plan.sites) {
    if (site.access.type != nullptr || expansions.contains(site.access.instruction)) continue;
    expansions[site.access.instruction] =
        ExpandToLanes(*llvm::cast<llvm::MemIntrinsic>(site.access.instruction), site.access.size,
                      plan.lane, /*source_has_whole_lanes=*/!site.access.writes);
  }

  for (const auto [site, site_conditions] : llvm::zip_equal(plan.sites, conditions)) {
    llvm::Instruction* access = site.access.instruction;
    if (site.access.type == nullptr) {
      const Expansion& expansion = expansions.at(access);
      access =
          site.access.writes ? static_cast<llvm::Instruction*>(expansion.store) : expansion.load;
    }
    RewriteInLanes(*access, plan, site, site_conditions);
  }
}

// A work group above 512 leaves each thread at most 128 registers on most GPUs, not 256.
uint64_t RegisterBudget(const Context& context) {
  const llvm::StringRef range =
      context.function().getFnAttribute("amdgpu-flat-work-group-size").getValueAsString();
  unsigned largest = 0;
  const bool is_small = !range.split(',').second.getAsInteger(10, largest) && largest <= 512;
  return context.Setting(kMaxRegisters) / (is_small ? 1 : 2);
}

bool FlattenAllocas(const Context& context) {
  llvm::SmallVector<llvm::AllocaInst*> allocas;
  for (llvm::Instruction& instruction : context.function().getEntryBlock()) {
    if (auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) allocas.push_back(alloca);
  }
  uint64_t budget = RegisterBudget(context);
  bool changed = false;
  for (llvm::AllocaInst* alloca : allocas) {
    const std::optional<Plan> plan = MakePlan(*alloca, budget, context);
    if (!plan) continue;
    context.Passed("Flattened", *plan->sites.front().access.instruction,
                   "moved a local into " + llvm::Twine(plan->registers) + " registers");
    Flatten(*plan);
    budget -= plan->registers;
    changed = true;
  }
  if (changed) context.PromoteAllocas();
  return changed;
}

}  // namespace

constinit const Transform kFlattenAllocas{
    .info = {"kiln-flatten-allocas", "Moves small structs and arrays into registers", kParameters},
    .is_default_for = &llvm::Triple::isAMDGCN,
    .run = FlattenAllocas,
};

}  // namespace kiln::passes
