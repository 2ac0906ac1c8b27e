// Encoder: metadata, debug information included.
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Support/SaveAndRestore.h"
#include "server/worker/incremental/ir_codec/debug_nodes.h"
#include "server/worker/incremental/ir_codec/encoder.h"

namespace kiln::ir_codec {
namespace {

// Whether a debugger that meets its declaration can find its definition in another unit, by name.
bool CanBeDeclared(const llvm::DICompositeType& type) {
  if (type.isForwardDecl() || type.getName().empty() ||
      type.getTag() == llvm::dwarf::DW_TAG_enumeration_type ||
      type.getTag() == llvm::dwarf::DW_TAG_array_type) {
    return false;
  }
  const llvm::DIScope* scope = type.getScope();
  if (scope == nullptr || isa<llvm::DIFile, llvm::DICompileUnit>(scope)) return true;
  return type.getRawIdentifier() != nullptr && !isa<llvm::DILocalScope>(scope);
}

}  // namespace

template <typename T>
void Encoder::Field(const T& value) {
  if constexpr (std::is_pointer_v<T>) {
    Metadata(value);
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    Enum(value);
  } else if constexpr (std::is_same_v<T, llvm::APInt>) {
    Integer(value);
  } else if constexpr (std::is_same_v<T, std::vector<uint64_t>>) {
    Number(value.size());
    for (const uint64_t element : value) Number(element);
  } else if constexpr (std::is_same_v<T, llvm::DISourceLanguageName>) {
    Number(value.hasVersionedName());
    Number(value.getName());
    if (value.hasVersionedName()) Number(value.getVersion());
  } else if constexpr (!std::is_same_v<T, std::nullopt_t>) {
    Number(value.has_value());
    if (value) Field(*value);
  }
}

template <typename... T>
void Encoder::Tuple(const std::tuple<T...>& fields) {
  std::apply([this](const T&... field) { (this->Field(field), ...); }, fields);
}

void Encoder::CompileUnits() {
  Number(common_.compile_units.size());
  for (const llvm::DICompileUnit* unit : common_.compile_units) Tuple(Fields(*unit));
}

Definition Encoder::EncodeDebugTypes() {
  Start();
  defines_types_ = true;
  const auto list = [this](const auto& nodes) {
    Number(std::ranges::distance(nodes.begin(), nodes.end()));
    for (const llvm::Metadata* node : nodes) Metadata(node);
  };
  llvm::DenseSet<const llvm::MDNode*> attached;
  for (const llvm::GlobalVariable& variable : module_.globals()) {
    llvm::SmallVector<llvm::DIGlobalVariableExpression*, 1> expressions;
    variable.getDebugInfo(expressions);
    attached.insert_range(expressions);
  }
  for (const llvm::DICompileUnit* unit : common_.compile_units) {
    const auto operands = [](llvm::Metadata* tuple) {
      std::vector<const llvm::Metadata*> nodes;
      if (tuple != nullptr) llvm::append_range(nodes, cast<llvm::MDNode>(tuple)->operands());
      return nodes;
    };
    auto types = operands(unit->getRawRetainedTypes());
    if (unit == common_.compile_units.front()) llvm::append_range(types, declared_types_);
    auto constants = operands(unit->getRawGlobalVariables());
    // A debug variable without a name is that of a string literal.
    std::erase_if(constants, [&](const llvm::Metadata* node) {
      const auto* expression = cast<llvm::DIGlobalVariableExpression>(node);
      return attached.contains(expression) || expression->getVariable()->getName().empty();
    });
    list(operands(unit->getRawEnumTypes()));
    list(types);
    list(constants);
    list(operands(unit->getRawImportedEntities()));
    list(operands(unit->getRawMacros()));
  }
  return part_;
}

void Encoder::Attachments(const AttachmentList& attachments) {
  Number(attachments.size());
  for (const auto& [kind, node] : attachments) {
    Number(std::min(kind, kFixedMetadataKinds));
    if (kind >= kFixedMetadataKinds) String(metadata_kinds_[kind]);
    const llvm::SaveAndRestore tag(in_alias_tag_, kind == llvm::LLVMContext::MD_tbaa ||
                                                      kind == llvm::LLVMContext::MD_tbaa_struct);
    Metadata(node);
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
  const llvm::SaveAndRestore debug(in_debug_info_, in_debug_info_ || isa<llvm::DINode>(node));
  if (const auto* type = dyn_cast<llvm::DICompositeType>(&node);
      type != nullptr && !defines_types_ && CanBeDeclared(*type)) {
    declared_types_.insert(type);
    return Tuple(Fields(*type, /*as_declaration=*/true));
  }
  switch (node.getMetadataID()) {
    case llvm::Metadata::MDTupleKind:
      Number(node.getNumOperands());
      for (const llvm::Metadata* operand : node.operands()) Metadata(operand);
      return;
    case llvm::Metadata::DICompileUnitKind:
      return Number(llvm::find(common_.compile_units, &node) - common_.compile_units.begin());
    case llvm::Metadata::DIAssignIDKind:
      return;
#define KILN_ENCODE(Class)          \
  case llvm::Metadata::Class##Kind: \
    return Tuple(Fields(cast<llvm::Class>(node)));
      KILN_DEBUG_NODES(KILN_ENCODE)
#undef KILN_ENCODE
    default:
      return Refuse("debug information for a language outside the C family");
  }
}

}  // namespace kiln::ir_codec
