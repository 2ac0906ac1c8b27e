// Decoder: the outline of debug information. See outline.h.

#include "llvm/BinaryFormat/Dwarf.h"
#include "server/worker/incremental/ir_codec/decoder.h"
#include "server/worker/incremental/ir_codec/outline.h"

namespace kiln::ir_codec {

using llvm::DINode;
using llvm::DISubprogram;

void Decoder::CompileUnit() {
  if (!Flag()) return;
  using Unit = llvm::DICompileUnit;
  const auto emission = Enum<Unit::DebugEmissionKind>();
  common_.compile_unit = Unit::getDistinct(
      context_, llvm::dwarf::DW_LANG_C11, llvm::DIFile::get(context_, "unit", ""), "", Flag(), "",
      0, "", emission, nullptr, nullptr, nullptr, nullptr, nullptr, 0, /*SplitDebugInlining=*/false,
      /*DebugInfoForProfiling=*/false, Unit::DebugNameTableKind::None,
      /*RangesBaseAddress=*/false, "", "");
  module_.getOrInsertNamedMetadata("llvm.dbg.cu")->addOperand(common_.compile_unit);
}

llvm::DIType* Decoder::VariableType() {
  const uint64_t bits = Number();
  return llvm::DIBasicType::get(context_, llvm::dwarf::DW_TAG_base_type, "", bits, 0,
                                Enum<unsigned>(), DINode::FlagZero);
}

DISubprogram* Decoder::Subprogram(bool is_definition) {
  const uint64_t key = Number();
  const std::string name = Outline::Marked(Outline::kNameMark, key);
  auto* type =
      llvm::DISubroutineType::get(context_, DINode::FlagZero, 0, llvm::MDTuple::get(context_, {}));
  if (!is_definition) {
    return DISubprogram::get(context_, nullptr, name, "", nullptr, 0, type, 0, nullptr, 0, 0,
                             DINode::FlagZero, DISubprogram::SPFlagZero, nullptr);
  }
  auto* file = llvm::DIFile::get(context_, Outline::Marked(Outline::kFileMark, key), "");
  const unsigned line = Number();
  const unsigned scope_line = Number();
  const auto flags = Flag() ? DINode::FlagAllCallsDescribed : DINode::FlagZero;
  const auto kind = DISubprogram::toSPFlags(/*IsLocalToUnit=*/true, /*IsDefinition=*/true, Flag());
  return subprograms_.emplace_back(DISubprogram::getDistinct(
      context_, file, name, "", file, line, type, scope_line, nullptr, 0, 0, flags, kind,
      common_.compile_unit, nullptr, nullptr, nullptr, nullptr, nullptr, "", Flag()));
}

llvm::MDNode* Decoder::DebugNode(uint64_t id, bool is_distinct) {
  const auto make = [&]<typename Class>(std::type_identity<Class>, auto... fields) {
    return is_distinct ? Class::getDistinct(context_, fields...) : Class::get(context_, fields...);
  };
  switch (id) {
    case llvm::Metadata::DIExpressionKind:
      return llvm::DIExpression::get(context_, List([this] { return Number(); }));
    case llvm::Metadata::DIAssignIDKind:
      return llvm::DIAssignID::getDistinct(context_);
    case llvm::Metadata::DISubprogramKind:
      return Subprogram(/*is_definition=*/true);
    case llvm::Metadata::DIGlobalVariableExpressionKind: {
      const std::string name = Outline::Marked(Outline::kNameMark, Number());
      auto* variable = llvm::DIGlobalVariable::getDistinct(
          context_, common_.compile_unit, name, "", nullptr, 0, VariableType(),
          /*IsLocalToUnit=*/true, /*IsDefinition=*/true, nullptr, nullptr, 0, nullptr);
      return llvm::DIGlobalVariableExpression::get(context_, variable, Metadata());
    }
    default:
      break;
  }
  auto* scope = MetadataOf<llvm::DILocalScope>();
  switch (id) {
    case llvm::Metadata::DILocationKind: {
      llvm::Metadata* inlined_at = Metadata();
      const unsigned line = Number();
      const unsigned column = Number();
      const bool is_implicit = Flag();
      const uint64_t atom_group = Number();
      return make(std::type_identity<llvm::DILocation>(), line, column,
                  static_cast<llvm::Metadata*>(scope), inlined_at, is_implicit, atom_group,
                  Enum<uint8_t>());
    }
    case llvm::Metadata::DIImportedEntityKind:
    case llvm::Metadata::DILocalVariableKind: {
      const unsigned token = Number();
      const unsigned argument = Number();
      return llvm::DILocalVariable::get(context_, scope, "", scope->getFile(), token,
                                        VariableType(), argument, DINode::FlagZero, 0, nullptr);
    }
    case llvm::Metadata::DILabelKind:
      return llvm::DILabel::get(context_, scope, "label", scope->getFile(), Number(), 0,
                                /*IsArtificial=*/false, std::nullopt);
    case llvm::Metadata::DILexicalBlockKind:
      return llvm::DILexicalBlock::getDistinct(context_, scope, scope->getFile(), 0, 0);
    case llvm::Metadata::DILexicalBlockFileKind:
      return make(std::type_identity<llvm::DILexicalBlockFile>(), scope, scope->getFile(),
                  Enum<unsigned>());
    default:
      Malformed();
  }
}

void Decoder::RetainedNodes() {
  for (size_t i = 0; i < subprograms_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    auto* nodes = llvm::MDTuple::get(context_, List([this] { return Metadata(); }));
    subprograms_[i]->replaceRetainedNodes(nodes);
  }
  subprograms_.clear();
}

}  // namespace kiln::ir_codec
