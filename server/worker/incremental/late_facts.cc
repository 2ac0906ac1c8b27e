#include "server/worker/incremental/late_facts.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Utils/Local.h"

namespace kiln::incremental {
namespace {

constexpr char kUnused[] = "kiln-unused";
constexpr char kReturnsNull[] = "kiln-returns-null";

// Its callers read a size or an alignment from the arguments, whether or not it does.
bool IsAllocator(llvm::AttributeList attributes) {
  return llvm::any_of(std::array{llvm::Attribute::AllocSize, llvm::Attribute::AllocKind,
                                 llvm::Attribute::AllocAlign, llvm::Attribute::AllocatedPointer},
                      [&](auto kind) { return attributes.hasAttrSomewhere(kind); });
}

// The constants that it can return, if it returns nothing else.
llvm::SmallVector<llvm::Constant*> ResultsOf(llvm::Function& function) {
  llvm::SmallSetVector<llvm::Value*, 8> values;
  for (llvm::BasicBlock& block : function) {
    if (block.getTerminatingMustTailCall() != nullptr) return {};
    if (const auto* end = dyn_cast<llvm::ReturnInst>(block.getTerminator()))
      values.insert(end->getReturnValue());
  }
  llvm::SmallVector<llvm::Constant*> results;
  for (size_t i = 0; i < values.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    if (auto* phi = dyn_cast<llvm::PHINode>(values[i])) {
      values.insert_range(phi->incoming_values());
    } else if (auto* choice = dyn_cast<llvm::SelectInst>(values[i])) {
      values.insert(choice->getTrueValue());
      values.insert(choice->getFalseValue());
    } else if (auto* widened = dyn_cast<llvm::ZExtInst>(values[i]);
               widened != nullptr && widened->getSrcTy()->isIntegerTy(1)) {
      for (const int bit : {0, 1})
        results.push_back(llvm::ConstantInt::get(widened->getType(), bit));
    } else if (isa<llvm::ConstantInt, llvm::ConstantPointerNull>(values[i])) {
      results.push_back(cast<llvm::Constant>(values[i]));
    } else {
      return {};
    }
  }
  return results;
}

void RecordResult(llvm::Function& function) {
  const llvm::Type* type = function.getReturnType();
  if (!type->isIntOrPtrTy()) return;
  const auto results = ResultsOf(function);
  if (results.empty()) return;
  if (type->isPointerTy()) return function.addFnAttr(kReturnsNull);
  llvm::ConstantRange range = results.front()->toConstantRange();
  for (const llvm::Constant* result : results) range = range.unionWith(result->toConstantRange());
  if (!range.isFullSet() && !function.hasRetAttribute(llvm::Attribute::Range))
    function.addRangeRetAttr(range);
}

// Visits the uses of an address and of its parts, in one function or in all.
void VisitUses(const llvm::Value& address, const llvm::Function* function,
               llvm::function_ref<void(const llvm::Use&)> visit) {
  for (const llvm::Use& use : address.uses()) {
    const auto* instruction = dyn_cast<llvm::Instruction>(use.getUser());
    if (instruction != nullptr && function != nullptr && instruction->getFunction() != function)
      continue;
    isa<llvm::GEPOperator>(use.getUser()) && use.getOperandNo() == 0
        ? VisitUses(*use.getUser(), function, visit)
        : visit(use);
  }
}

}  // namespace

void RecordInterface(llvm::Function& function) {
  if (function.hasFnAttribute(llvm::Attribute::Naked) || function.hasOptNone()) return;
  RecordResult(function);
  if (function.hasFnAttribute(kIsKnownToLlvm) || IsAllocator(function.getAttributes())) return;
  for (llvm::Argument& parameter : function.args()) {
    if (!parameter.use_empty() || parameter.hasPointeeInMemoryValueAttr() ||
        parameter.hasSwiftErrorAttr() || parameter.hasReturnedAttr())
      continue;
    // A debugger must not be shown what its register happens to hold.
    if (parameter.isUsedByMetadata())
      parameter.replaceAllUsesWith(llvm::PoisonValue::get(parameter.getType()));
    parameter.removeAttrs(llvm::AttributeFuncs::getUBImplyingAttributes());
    parameter.addAttr(llvm::Attribute::get(function.getContext(), kUnused));
  }
}

void UseInterfaces(llvm::Function& caller) {
  if (caller.hasOptNone()) return;
  llvm::SmallVector<llvm::WeakTrackingVH> freed;
  for (llvm::Instruction& instruction : llvm::instructions(caller)) {
    auto* call = dyn_cast<llvm::CallBase>(&instruction);
    const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    if (callee == nullptr || callee->isIntrinsic()) continue;
    if (callee->hasFnAttribute(kReturnsNull) && !call->isMustTailCall())
      call->replaceAllUsesWith(llvm::Constant::getNullValue(call->getType()));
    if (IsAllocator(call->getAttributes())) continue;
    for (unsigned i = 0; i < callee->arg_size(); ++i) {
      if (!callee->getAttributes().hasParamAttr(i, kUnused)) continue;
      freed.emplace_back(call->getArgOperand(i));
      call->setArgOperand(i, llvm::PoisonValue::get(call->getArgOperand(i)->getType()));
      call->removeParamAttrs(i, llvm::AttributeFuncs::getUBImplyingAttributes());
    }
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(freed);
}

uint32_t AccessesOf(const llvm::GlobalValue& global, const llvm::Function& function) {
  if (!isa<llvm::GlobalVariable>(global)) return kEscapes;
  uint32_t accesses = 0;
  VisitUses(global, &function, [&](const llvm::Use& use) {
    const auto* load = dyn_cast<llvm::LoadInst>(use.getUser());
    const auto* store = dyn_cast<llvm::StoreInst>(use.getUser());
    if (load != nullptr && load->isSimple()) {
      accesses |= kReads;
    } else if (store != nullptr && store->isSimple() &&
               use.getOperandNo() == llvm::StoreInst::getPointerOperandIndex()) {
      const auto* value = dyn_cast<llvm::Constant>(store->getValueOperand());
      // LeakSanitizer looks for pointers in variables that the program never reads.
      accesses |= value != nullptr ? (value->isNullValue() ? kWritesZero : kWrites)
                  : store->getValueOperand()->getType()->isPointerTy() ? kWrites | kReads
                                                                       : kWrites;
    } else {
      accesses |= kEscapes;
    }
  });
  return accesses;
}

void RemoveStores(llvm::GlobalVariable& variable) {
  llvm::SmallVector<llvm::StoreInst*> stores;
  VisitUses(variable, nullptr, [&](const llvm::Use& use) {
    if (auto* store = dyn_cast<llvm::StoreInst>(use.getUser())) stores.push_back(store);
  });
  llvm::SmallVector<llvm::WeakTrackingVH> freed;
  for (llvm::StoreInst* store : stores) {
    llvm::append_range(freed, store->operand_values());
    store->eraseFromParent();
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(freed);
}

}  // namespace kiln::incremental
