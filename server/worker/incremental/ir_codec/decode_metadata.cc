// Decoder: metadata.
#include "server/worker/incremental/ir_codec/decoder.h"

namespace kiln::ir_codec {

llvm::SmallVector<std::pair<unsigned, llvm::MDNode*>, 4> Decoder::Attachments() {
  return List([this] {
    unsigned kind = Number();
    if (kind == kFixedMetadataKinds) kind = context_.getMDKindID(String());
    return std::pair(kind, MetadataOf<llvm::MDNode>());
  });
}

llvm::Metadata* Decoder::Metadata() {
  constexpr auto kFirstShared = static_cast<uint64_t>(MetadataTag::kFirstShared);
  const uint64_t tag = Number();
  if (tag >= kFirstShared) {
    llvm::TrackingMDRef& shared = At(metadata_, tag - kFirstShared);
    if (!shared) shared.reset(llvm::MDTuple::getTemporary(context_, {}).release());
    return shared;
  }
  switch (static_cast<MetadataTag>(tag)) {
    case MetadataTag::kNull:
      return nullptr;
    case MetadataTag::kLocal:
      return llvm::ValueAsMetadata::get(Operand());
    case MetadataTag::kArguments:
      return llvm::DIArgList::get(context_,
                                  List([this] { return MetadataOf<llvm::ValueAsMetadata>(); }));
    default:
      break;
  }
  const size_t index = metadata_.size();
  metadata_.emplace_back();
  llvm::Metadata* made = NewMetadata();
  const llvm::TempMDNode temporary(cast_or_null<llvm::MDNode>(metadata_[index].get()));
  metadata_[index].reset(made);
  // This may merge `made` with an equal node, which the table follows.
  if (temporary) temporary->replaceAllUsesWith(made);
  return metadata_[index];
}

llvm::Metadata* Decoder::NewMetadata() {
  const uint64_t id = Number();
  if (id == llvm::Metadata::MDStringKind) return llvm::MDString::get(context_, String());
  if (id == llvm::Metadata::ConstantAsMetadataKind)
    return llvm::ConstantAsMetadata::get(Constant());
  const bool is_distinct = Flag();
  if (id != llvm::Metadata::MDTupleKind) return DebugNode(id, is_distinct);
  const auto operands = List([this] { return Metadata(); });
  return is_distinct ? llvm::MDTuple::getDistinct(context_, operands)
                     : llvm::MDTuple::get(context_, operands);
}

}  // namespace kiln::ir_codec
