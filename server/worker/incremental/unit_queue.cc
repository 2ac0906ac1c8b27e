#include "server/worker/incremental/unit_queue.h"

#include "proto/common/status.h"
#include "server/worker/incremental/roles.h"

namespace kiln::incremental {

void UnitSpec::Declare(Symbol& symbol, EncodedGlobal& encoded) {
  const llvm::GlobalValue& value = *symbol.value;
  Recipe::Role role = Recipe::DECLARED;
  if (isa<llvm::GlobalAlias>(value) || (!value.isDeclaration() && value.isInterposable())) {
    role = Recipe::DECLARED_UNPLACED;
  } else if (isa<llvm::GlobalVariable>(value) && !value.isDeclaration()) {
    role = Recipe::DECLARED_SIZED;
  }
  members.try_emplace(&symbol, role, &encoded);
}

bool UnitSpec::Define(Symbol& symbol, EncodedGlobal& encoded, Recipe::Role role) {
  Member& member = members[&symbol];
  if (HasDefinition(member.role)) return false;
  member = {role, &encoded};
  return true;
}

void UnitSpec::Mention(Symbol& symbol) {
  EncodedGlobal& encoded = *symbol.original;
  // After inlining, LLVM forgets what another module defines, and the emitter counts on that.
  if (!symbol.IsImportedConstant() || (step == Recipe::FINISH && !symbol.CanBeEmitted()))
    return Declare(symbol, encoded);
  Import(symbol, Recipe::IMPORTED);
}

void UnitSpec::Import(Symbol& symbol, Recipe::Role role) {
  if (!Define(symbol, *symbol.original, role)) return;
  for (const auto& reference : symbol.original->references)
    Declare(*reference.symbol, *reference.symbol->original);
}

UnitQueue::UnitQueue(const Prelude& prelude, UnitExchange exchange)
    : exchange_(std::move(exchange)) {
  Part first{prelude.SerializeAsString()};
  Send(first);
}

void UnitQueue::Submit(const UnitSpec& spec, OnResult on_result) {
  worker::Unit& unit = *requests_.add_units();
  Recipe recipe;
  recipe.set_step(spec.step);
  recipe.set_module_assembly(spec.module_assembly);
  uint64_t bytes = 0;
  for (const auto& [role, encoded] : llvm::make_second_range(spec.members)) {
    recipe.add_roles(role);
    unit.add_parts(Send(encoded->declaration));
    if (HasDefinition(role)) unit.add_parts(Send(encoded->definition));
    if (role == Recipe::IMPORTED_ALONE || IsEmitted(role))
      bytes += encoded->definition.bytes.size();
  }
  recipe.SerializeToString(unit.mutable_recipe());
  // Other units wait for a simplified function, so it goes before one of its size.
  unit.set_urgency(spec.step == Recipe::SIMPLIFY ? bytes + (1 << 20) : bytes);
  handlers_.push_back(std::move(on_result));
}

uint32_t UnitQueue::Send(Part& part) {
  if (!part.number) {
    part.number = parts_++;
    requests_.add_parts(part.bytes);
  }
  return *part.number;
}

absl::Status UnitQueue::Drain() {
  while (results_.size() < handlers_.size()) {
    const worker::UnitResults ready = exchange_(std::exchange(requests_, {}));
    for (const auto& [number, bytes] : llvm::zip_equal(ready.units(), ready.results())) {
      UnitResult& result = results_.emplace_back();
      if (!result.ParseFromString(bytes)) llvm::reportFatalInternalError("a result is malformed");
      RETURN_IF_ERROR(handlers_.at(number)(result));
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln::incremental
