// Encoder: the outline of debug information. See outline.h.

#include "llvm/BinaryFormat/Dwarf.h"
#include "server/worker/incremental/ir_codec/encoder.h"

namespace kiln::ir_codec {
namespace {

// The back end writes a constant by that.
unsigned EncodingOf(const llvm::DIType* type) {
  namespace dwarf = llvm::dwarf;
  while (type != nullptr) {
    if (const auto* basic = dyn_cast<llvm::DIBasicType>(type))
      return basic->getEncoding() != 0 ? basic->getEncoding() : unsigned{dwarf::DW_ATE_unsigned};
    if (type->getTag() == dwarf::DW_TAG_enumeration_type) {
      type = cast<llvm::DICompositeType>(type)->getBaseType();
    } else {
      const auto* derived = dyn_cast<llvm::DIDerivedType>(type);
      // One with a size of its own is a pointer.
      type = derived != nullptr && derived->getSizeInBits() == 0 ? derived->getBaseType() : nullptr;
    }
  }
  return dwarf::DW_ATE_unsigned;
}

}  // namespace

void Encoder::CompileUnit() {
  Number(common_.compile_unit != nullptr);
  if (common_.compile_unit == nullptr) return;
  Enum(common_.compile_unit->getEmissionKind());
  Number(common_.compile_unit->isOptimized());
}

void Encoder::Key(const llvm::DINode& node, llvm::StringRef name) {
  const auto key = outline_ != nullptr ? outline_->OwnerOf(node).key : Outline::KeyIn(name);
  if (!key) Refuse("debug information that a pass added");
  Number(key.value_or(0));
}

void Encoder::Line(const llvm::DILocalScope& scope, unsigned line) {
  Number(outline_ != nullptr ? outline_->LineToken(scope, line) : line);
}

void Encoder::Local(const llvm::DILocalScope& scope, const llvm::DINode& local, unsigned line) {
  Metadata(&scope);
  Number(outline_ != nullptr ? outline_->LocalToken(scope, local) : line);
}

void Encoder::VariableType(const llvm::DIVariable* variable) {
  Number(variable != nullptr ? variable->getSizeInBits().value_or(0) : 0);
  Number(EncodingOf(variable != nullptr ? variable->getType() : nullptr));
}

void Encoder::DebugNode(const llvm::MDNode& node) {
  if (const auto* position = dyn_cast<llvm::DILocation>(&node)) {
    Metadata(position->getRawScope());
    Metadata(position->getRawInlinedAt());
    Line(*position->getScope(), position->getLine());
    Number(position->getColumn());
    Number(position->isImplicitCode());
    Number(position->getAtomGroup());
    Number(position->getAtomRank());
  } else if (const auto* variable = dyn_cast<llvm::DILocalVariable>(&node)) {
    Local(*variable->getScope(), *variable, variable->getLine());
    Number(variable->getArg());
    VariableType(variable);
  } else if (const auto* expression = dyn_cast<llvm::DIExpression>(&node)) {
    Number(expression->getNumElements());
    for (const uint64_t element : expression->getElements()) Number(element);
  } else if (const auto* subprogram = dyn_cast<llvm::DISubprogram>(&node)) {
    if (!subprogram->isDefinition() || common_.compile_unit == nullptr)
      return Refuse("a scope that is outside its compile unit");
    Key(*subprogram, subprogram->getName());
    Number(outline_ != nullptr ? outline_->OwnerOf(*subprogram).base : subprogram->getLine());
    Line(*subprogram, subprogram->getScopeLine());
    Number(subprogram->areAllCallsDescribed());
    Number(subprogram->isOptimized());
    Number(subprogram->getKeyInstructionsEnabled());
    subprograms_.push_back(subprogram);
  } else if (const auto* block = dyn_cast<llvm::DILexicalBlockBase>(&node)) {
    Metadata(block->getRawScope());
    if (const auto* file = dyn_cast<llvm::DILexicalBlockFile>(block))
      Number(file->getDiscriminator());
  } else if (const auto* label = dyn_cast<llvm::DILabel>(&node)) {
    Local(*label->getScope(), *label, label->getLine());
  } else if (const auto* entity = dyn_cast<llvm::DIImportedEntity>(&node);
             entity != nullptr && isa_and_present<llvm::DILocalScope>(entity->getScope())) {
    // It becomes a variable, which the back end then puts in the right block.
    Local(*cast<llvm::DILocalScope>(entity->getScope()), *entity, 0);
    Number(0);
    VariableType(nullptr);
  } else if (const auto* global = dyn_cast<llvm::DIGlobalVariableExpression>(&node)) {
    Key(*global->getVariable(), global->getVariable()->getName());
    VariableType(global->getVariable());
    Metadata(global->getRawExpression());
  } else if (!isa<llvm::DIAssignID>(node)) {
    Refuse("code that refers to a debug type");
  }
}

void Encoder::RetainedNodes() {
  for (size_t i = 0; i < subprograms_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    llvm::SmallVector<const llvm::DINode*> nodes;
    llvm::copy_if(subprograms_[i]->getRetainedNodes(), std::back_inserter(nodes),
                  llvm::IsaPred<llvm::DILocalVariable, llvm::DILabel, llvm::DIImportedEntity>);
    Number(nodes.size());
    for (const llvm::DINode* node : nodes) Metadata(node);
  }
}

}  // namespace kiln::ir_codec
