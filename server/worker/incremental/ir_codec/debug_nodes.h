// The fields of each kind of debug node, in the order in which its `get` takes them. The encoder
// writes the tuple and the decoder applies `get` to it, so the two cannot disagree.
//
// These are the kinds that C, C++, OpenCL and HIP need. A module with any other is compiled whole.
#pragma once

#include <tuple>

#include "llvm/IR/DebugInfoMetadata.h"

namespace kiln::ir_codec {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a macro's name.
// clang-format off
#define KILN_DEBUG_NODES(X)                                                                    \
  X(DIBasicType) X(DICompositeType) X(DIDerivedType) X(DIEnumerator) X(DIExpression) X(DIFile) \
  X(DIGlobalVariable) X(DIGlobalVariableExpression) X(DIImportedEntity) X(DILabel)             \
  X(DILexicalBlock) X(DILexicalBlockFile) X(DILocalVariable) X(DILocation) X(DIMacro)          \
  X(DIMacroFile) X(DINamespace) X(DISubprogram) X(DISubrange) X(DISubroutineType)              \
  X(DITemplateTypeParameter) X(DITemplateValueParameter)
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

inline auto Fields(const llvm::DIBasicType& n) {
  return std::tuple(n.getTag(), n.getRawName(), n.getRawSizeInBits(), n.getAlignInBits(),
                    n.getEncoding(), n.getNumExtraInhabitants(), n.getDataSizeInBits(),
                    n.getFlags());
}

// With `as_declaration`, the type has its name and size but no members.
inline auto Fields(const llvm::DICompositeType& n, bool as_declaration = false) {
  const auto member = [&](llvm::Metadata* node) { return as_declaration ? nullptr : node; };
  return std::tuple(
      n.getTag(), n.getRawName(), n.getRawFile(), n.getLine(), n.getRawScope(), n.getRawBaseType(),
      n.getRawSizeInBits(), n.getAlignInBits(), n.getRawOffsetInBits(),
      as_declaration ? n.getFlags() | llvm::DINode::FlagFwdDecl : n.getFlags(),
      member(n.getRawElements()), n.getRuntimeLang(), n.getEnumKind(),
      member(n.getRawVTableHolder()), member(n.getRawTemplateParams()), n.getRawIdentifier(),
      member(n.getRawDiscriminator()), n.getRawDataLocation(), n.getRawAssociated(),
      n.getRawAllocated(), n.getRawRank(), n.getRawAnnotations(), n.getRawSpecification(),
      n.getNumExtraInhabitants(), n.getRawBitStride());
}

// Without its lists, which belong to single units.
inline auto Fields(const llvm::DICompileUnit& n) {
  llvm::Metadata* const none = nullptr;
  return std::tuple(n.getSourceLanguage(), n.getRawFile(), n.getRawProducer(), n.isOptimized(),
                    n.getRawFlags(), n.getRuntimeVersion(), n.getRawSplitDebugFilename(),
                    unsigned{n.getEmissionKind()}, none, none, none, none, none, n.getDWOId(),
                    n.getSplitDebugInlining(), n.getDebugInfoForProfiling(),
                    static_cast<unsigned>(n.getNameTableKind()), n.getRangesBaseAddress(),
                    n.getRawSysRoot(), n.getRawSDK());
}

// Neither target authenticates pointers.
inline auto Fields(const llvm::DIDerivedType& n) {
  return std::tuple(n.getTag(), n.getRawName(), n.getRawFile(), n.getLine(), n.getRawScope(),
                    n.getRawBaseType(), n.getRawSizeInBits(), n.getAlignInBits(),
                    n.getRawOffsetInBits(), n.getDWARFAddressSpace(), std::nullopt, n.getFlags(),
                    n.getRawExtraData(), n.getRawAnnotations());
}

inline auto Fields(const llvm::DIEnumerator& n) {
  return std::tuple(n.getValue(), n.isUnsigned(), n.getRawName());
}

inline auto Fields(const llvm::DIExpression& n) { return std::tuple(n.getElements().vec()); }

// Without its checksum, through which any edit would change every function in the file.
inline auto Fields(const llvm::DIFile& n) {
  return std::tuple(n.getRawFilename(), n.getRawDirectory(), std::nullopt, n.getRawSource());
}

inline auto Fields(const llvm::DIGlobalVariable& n) {
  return std::tuple(n.getRawScope(), n.getRawName(), n.getRawLinkageName(), n.getRawFile(),
                    n.getLine(), n.getRawType(), n.isLocalToUnit(), n.isDefinition(),
                    n.getRawStaticDataMemberDeclaration(), n.getRawTemplateParams(),
                    n.getAlignInBits(), n.getRawAnnotations());
}

inline auto Fields(const llvm::DIGlobalVariableExpression& n) {
  return std::tuple(n.getRawVariable(), n.getRawExpression());
}

inline auto Fields(const llvm::DIImportedEntity& n) {
  return std::tuple(n.getTag(), n.getRawScope(), n.getRawEntity(), n.getRawFile(), n.getLine(),
                    n.getRawName(), n.getRawElements());
}

inline auto Fields(const llvm::DILabel& n) {
  return std::tuple(n.getRawScope(), n.getRawName(), n.getRawFile(), n.getLine(), n.getColumn(),
                    n.isArtificial(), n.getCoroSuspendIdx());
}

inline auto Fields(const llvm::DILexicalBlock& n) {
  return std::tuple(n.getRawScope(), n.getRawFile(), n.getLine(), n.getColumn());
}

inline auto Fields(const llvm::DILexicalBlockFile& n) {
  return std::tuple(n.getRawScope(), n.getRawFile(), n.getDiscriminator());
}

inline auto Fields(const llvm::DILocalVariable& n) {
  return std::tuple(n.getRawScope(), n.getRawName(), n.getRawFile(), n.getLine(), n.getRawType(),
                    n.getArg(), n.getFlags(), n.getAlignInBits(), n.getRawAnnotations());
}

inline auto Fields(const llvm::DILocation& n) {
  return std::tuple(n.getLine(), n.getColumn(), n.getRawScope(), n.getRawInlinedAt(),
                    n.isImplicitCode(), n.getAtomGroup(), n.getAtomRank());
}

inline auto Fields(const llvm::DIMacro& n) {
  return std::tuple(n.getMacinfoType(), n.getLine(), n.getRawName(), n.getRawValue());
}

inline auto Fields(const llvm::DIMacroFile& n) {
  return std::tuple(n.getMacinfoType(), n.getLine(), n.getRawFile(), n.getRawElements());
}

inline auto Fields(const llvm::DINamespace& n) {
  return std::tuple(n.getRawScope(), n.getRawName(), n.getExportSymbols());
}

inline auto Fields(const llvm::DISubprogram& n) {
  return std::tuple(n.getRawScope(), n.getRawName(), n.getRawLinkageName(), n.getRawFile(),
                    n.getLine(), n.getRawType(), n.getScopeLine(), n.getRawContainingType(),
                    n.getVirtualIndex(), n.getThisAdjustment(), n.getFlags(), n.getSPFlags(),
                    n.getRawUnit(), n.getRawTemplateParams(), n.getRawDeclaration(),
                    n.getRawRetainedNodes(), n.getRawThrownTypes(), n.getRawAnnotations(),
                    n.getRawTargetFuncName(), n.getKeyInstructionsEnabled());
}

inline auto Fields(const llvm::DISubrange& n) {
  return std::tuple(n.getRawCountNode(), n.getRawLowerBound(), n.getRawUpperBound(),
                    n.getRawStride());
}

inline auto Fields(const llvm::DISubroutineType& n) {
  return std::tuple(n.getFlags(), n.getCC(), n.getRawTypeArray());
}

inline auto Fields(const llvm::DITemplateTypeParameter& n) {
  return std::tuple(n.getRawName(), n.getRawType(), n.isDefault());
}

inline auto Fields(const llvm::DITemplateValueParameter& n) {
  return std::tuple(n.getTag(), n.getRawName(), n.getRawType(), n.isDefault(), n.getValue());
}

}  // namespace kiln::ir_codec
