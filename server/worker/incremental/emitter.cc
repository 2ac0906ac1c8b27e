#include "server/worker/incremental/emitter.h"

#include "llvm/Support/xxhash.h"
#include "proto/common/status.h"
#include "server/worker/incremental/cuttable.h"

namespace kiln::incremental {
namespace {

// Variables are dealt by name among a few units, so that a new string recompiles few of them. A
// large one has a unit to itself.
constexpr uint64_t kDataUnits = 8;
constexpr size_t kLargeDataBytes = 16 << 10;
// In the object, these come after the positions that symbols' indices give.
constexpr uint64_t kOrderedData = uint64_t{1} << 32;
constexpr uint64_t kDebugTypes = kOrderedData + 1;
constexpr uint64_t kDealtData = kOrderedData + 2;

bool HasCode(const Group& group) {
  return llvm::any_of(group.members, std::mem_fn(&Symbol::IsFunctionDefinition));
}

uint64_t Position(const Group& group) {
  return std::ranges::min(group.members, {}, &Symbol::index)->index;
}

uint64_t DataPosition(const Group& group) {
  // Programs walk through a named section's variables, and expect the source's order.
  if (llvm::any_of(group.members, [](const Symbol* symbol) {
        const auto* variable = dyn_cast<llvm::GlobalVariable>(symbol->value);
        return variable != nullptr && (variable->hasSection() || variable->hasImplicitSection());
      })) {
    return kOrderedData;
  }
  const Symbol& first = *group.members.front();
  if (first.original->definition.bytes.size() > kLargeDataBytes) return Position(group);
  return kDealtData + llvm::xxh3_64bits(first.name()) % kDataUnits;
}

}  // namespace

absl::StatusOr<std::vector<UnitResult*>> Emitter::Run() {
  for (Symbol& symbol : table_.symbols()) {
    if (simplifier_ == nullptr && symbol.original) RETURN_IF_ERROR(CheckAmdgpuReferences(symbol));
  }
  for (Symbol& symbol : table_.symbols()) {
    if (symbol.is_root) RETURN_IF_ERROR(Need(symbol));
  }
  RETURN_IF_ERROR(SubmitDataIfKnown());
  RETURN_IF_ERROR(queue_.Drain());
  const auto results = llvm::make_second_range(objects_);
  return std::vector<UnitResult*>(results.begin(), results.end());
}

absl::Status Emitter::Need(Symbol& symbol) {
  if (!symbol.CanBeEmitted() || std::exchange(table_.GroupOf(symbol).is_needed, true))
    return absl::OkStatus();
  pending_.push_back(&table_.GroupOf(symbol));
  if (std::exchange(is_starting_, true)) return absl::OkStatus();
  while (!pending_.empty()) {
    Group& group = *pending_.back();
    pending_.pop_back();
    RETURN_IF_ERROR(Start(group));
  }
  is_starting_ = false;
  return absl::OkStatus();
}

absl::Status Emitter::Start(Group& group) {
  if (!HasCode(group)) {
    data_.push_back(&group);
    for (const Symbol* member : group.members) {
      for (const auto& reference : member->original->references)
        RETURN_IF_ERROR(Need(*reference.symbol));
    }
    return absl::OkStatus();
  }
  ++undecided_;
  return simplifier_ != nullptr ? SubmitFinish(group) : SubmitCompile(group);
}

absl::Status Emitter::SubmitFinish(const Group& group) {
  UnitSpec spec{.step = Recipe::FINISH};
  std::vector<Symbol*> missing;
  const auto latest = [&](Symbol& symbol) -> EncodedGlobal& {
    if (!symbol.IsFunctionDefinition()) return *symbol.original;
    if (EncodedGlobal* simplified = simplifier_->Simplified(symbol)) return *simplified;
    missing.push_back(&symbol);
    return *symbol.original;
  };
  const auto retry = [this, &group] { return SubmitFinish(group); };
  for (Symbol* member : group.members) spec.Define(*member, latest(*member), member->owned_role);
  if (!missing.empty()) return simplifier_->Await(missing, retry);

  for (Symbol* member : group.members) {
    for (const auto& [symbol, usage] : latest(*member).references) {
      spec.Mention(*symbol);
      // For the attributes that it has been found to have.
      if (usage != ir_codec::Usage::kAddress) spec.members[symbol].encoded = &latest(*symbol);
      RETURN_IF_ERROR(Need(*symbol));
    }
  }
  if (!missing.empty()) return simplifier_->Await(missing, retry);
  Submit(spec, Position(group));
  return SubmitDataIfKnown();
}

absl::Status Emitter::SubmitCompile(const Group& group) {
  UnitSpec spec{.step = Recipe::COMPILE};
  std::deque<Symbol*> bodies(group.members.begin(), group.members.end());
  for (Symbol* member : group.members) spec.Define(*member, *member->original, member->owned_role);
  llvm::SmallDenseMap<const Symbol*, uint32_t> users;
  for (; !bodies.empty(); bodies.pop_front()) {
    for (const auto& [symbol, usage] : bodies.front()->original->references) {
      ++users[symbol];
      if (!symbol->is_copied) {
        spec.Mention(*symbol);
      } else if (spec.Define(*symbol, *symbol->original, Recipe::COPIED)) {
        bodies.push_back(symbol);
      }
    }
  }
  for (auto& [symbol, member] : spec.members) {
    if (member.role == Recipe::COPIED && symbol->IsFunctionDefinition() &&
        (!symbol->is_local || users[symbol] < symbol->users)) {
      member.role = Recipe::COPIED_SHARED;
    }
  }
  queue_.Submit(spec, [this, position = Position(group)](UnitResult& result) {
    objects_[position] = &result;
    for (const std::string& name : result.survivors()) {
      Symbol* symbol = table_.Find(name);
      // A whole compile would export an inline function that it did not inline.
      if (symbol != nullptr &&
          (!symbol->is_copied || (symbol->IsFunctionDefinition() && !symbol->is_local &&
                                  !symbol->value->hasHiddenVisibility()))) {
        RETURN_IF_ERROR(Need(*symbol));
      }
    }
    return SubmitDataIfKnown();
  });
  return absl::OkStatus();
}

absl::Status Emitter::SubmitDataIfKnown() {
  if (--undecided_ > 0) return absl::OkStatus();
  // This unit is always there, so that even an empty module has an object.
  std::map<uint64_t, std::vector<const Group*>> units = {{kOrderedData, {}}};
  for (const Group* group : data_) units[DataPosition(*group)].push_back(group);
  for (auto& [position, groups] : units) {
    UnitSpec spec{.step = Recipe::EMIT};
    if (position == kOrderedData) {
      std::ranges::sort(groups, {}, [](const Group* group) { return Position(*group); });
      spec.module_assembly = table_.module().getModuleInlineAsm();
    } else {
      std::ranges::sort(groups, {}, [](const Group* g) { return g->members.front()->name(); });
    }
    for (const Group* group : groups) {
      for (Symbol* member : group->members)
        spec.Define(*member, *member->original, member->owned_role);
    }
    for (size_t i = 0, owned = spec.members.size(); i < owned; ++i) {
      for (const auto& reference : spec.members.begin()[i].second.encoded->references)
        spec.Declare(*reference.symbol, *reference.symbol->original);
    }
    Submit(spec, position);
  }
  if (table_.has_debug_info()) {
    ASSIGN_OR_RETURN(debug_types_.bytes, table_.EncodeDebugTypes());
    Submit({.step = Recipe::EMIT_DEBUG_TYPES, .debug_types = &debug_types_}, kDebugTypes);
  }
  return absl::OkStatus();
}

void Emitter::Submit(const UnitSpec& spec, uint64_t position) {
  queue_.Submit(spec, [this, position](UnitResult& result) {
    objects_[position] = &result;
    return absl::OkStatus();
  });
}

}  // namespace kiln::incremental
