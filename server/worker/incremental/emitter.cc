#include "server/worker/incremental/emitter.h"

#include "llvm/Support/xxhash.h"
#include "proto/common/status.h"

namespace kiln::incremental {
namespace {

// Variables are dealt by name among a few units, so that a new string recompiles few of them. A
// large one has a unit to itself.
constexpr uint64_t kDataUnits = 8;
constexpr size_t kLargeDataBytes = 16 << 10;
// As in a whole compile, file-scope assembly comes first.
constexpr uint64_t kAssembly = 0;
// In the object, these come after the positions that symbols' indices give.
constexpr uint64_t kOrderedData = uint64_t{1} << 32;
constexpr uint64_t kDealtData = kOrderedData + 1;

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

bool HasCode(const Group& group) {
  return llvm::any_of(group.members, std::mem_fn(&Symbol::IsFunctionDefinition));
}

uint64_t Position(const Group& group) {
  return 1 + std::ranges::min(group.members, {}, &Symbol::index)->index;
}

absl::StatusOr<std::vector<UnitResult*>> Emitter::Run() {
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
  pending_.Add(table_.GroupOf(symbol));
  return pending_.Drain([this](Group& group) { return Start(group); });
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
  return SubmitCode(group);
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
  if (const std::string& assembly = table_.module().getModuleInlineAsm(); !assembly.empty())
    Submit({.step = Recipe::EMIT, .module_assembly = assembly}, kAssembly);
  return absl::OkStatus();
}

void Emitter::Submit(const UnitSpec& spec, uint64_t position, UnitQueue::OnResult then) {
  queue_.Submit(spec, [this, position, then = std::move(then)](UnitResult& result) {
    Keep(result, position);
    return then ? then(result) : absl::OkStatus();
  });
}

}  // namespace kiln::incremental
