// Encoder: metadata.
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Support/SaveAndRestore.h"
#include "server/worker/incremental/ir_codec/encoder.h"

namespace kiln::ir_codec {

void Encoder::Attachments(const AttachmentList& attachments) {
  Number(attachments.size());
  for (const auto& [kind, node] : attachments) {
    Number(std::min(kind, kFixedMetadataKinds));
    if (kind >= kFixedMetadataKinds) String(metadata_kinds_[kind]);
    const llvm::SaveAndRestore tag(in_alias_tag_, kind == llvm::LLVMContext::MD_tbaa ||
                                                      kind == llvm::LLVMContext::MD_tbaa_struct);
    const bool has_cookies = kind == cookie_kind_ && outline_ != nullptr && subject_ != nullptr;
    Metadata(has_cookies ? outline_->CookieTokens(*subject_, *node) : node);
  }
}

void Encoder::Metadata(const llvm::Metadata* metadata) {
  if (metadata == nullptr) return Enum(MetadataTag::kNull);
  if (const auto* local = dyn_cast<llvm::LocalAsMetadata>(metadata)) {
    Enum(MetadataTag::kLocal);
    return Operand(local->getValue());
  }
  if (const auto* arguments = dyn_cast<llvm::DIArgList>(metadata)) {
    Enum(MetadataTag::kArguments);
    Number(arguments->getArgs().size());
    for (const llvm::ValueAsMetadata* argument : arguments->getArgs()) Metadata(argument);
    return;
  }
  const auto [entry, is_new] = metadata_.try_emplace(metadata, metadata_.size());
  if (!is_new) return Number(static_cast<uint64_t>(MetadataTag::kFirstShared) + entry->second);
  Enum(MetadataTag::kNew);
  Number(metadata->getMetadataID());
  if (const auto* text = dyn_cast<llvm::MDString>(metadata)) return String(text->getString());
  if (const auto* wrapper = dyn_cast<llvm::ConstantAsMetadata>(metadata)) {
    // Debug information must not keep a global alive, so it loses the global's address.
    const llvm::Constant* value = wrapper->getValue();
    const bool is_lost = in_debug_info_ && !isa<llvm::ConstantData>(value);
    return Constant(is_lost ? llvm::PoisonValue::get(value->getType()) : value);
  }
  Node(*cast<llvm::MDNode>(metadata));
}

void Encoder::Node(const llvm::MDNode& node) {
  // Each part would get its own copy, and two copies of a type are taken never to alias.
  if (node.isDistinct() && in_alias_tag_) Refuse("a distinct node in its !tbaa metadata");
  Number(node.isDistinct());
  if (!isa<llvm::MDTuple>(node)) return DebugNode(node);
  Number(node.getNumOperands());
  for (const llvm::Metadata* operand : node.operands()) Metadata(operand);
}

}  // namespace kiln::ir_codec
