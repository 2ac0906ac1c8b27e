// Decoder: metadata, debug information included.
#include "server/worker/incremental/ir_codec/debug_nodes.h"
#include "server/worker/incremental/ir_codec/decoder.h"

namespace kiln::ir_codec {

template <typename T>
T Decoder::Field() {
  if constexpr (std::is_pointer_v<T>) {
    // The cast is unchecked, since a cycle may give a temporary in place of the node.
    return static_cast<T>(Metadata());
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return Enum<T>();
  } else if constexpr (std::is_same_v<T, llvm::APInt>) {
    return Integer();
  } else if constexpr (std::is_same_v<T, std::vector<uint64_t>>) {
    return llvm::ArrayRef(List([this] { return Number(); })).vec();
  } else if constexpr (std::is_same_v<T, llvm::DISourceLanguageName>) {
    return Flag() ? T{Enum<uint16_t>(), Enum<uint32_t>()} : T{Enum<uint16_t>()};
  } else if constexpr (std::is_same_v<T, std::nullopt_t>) {
    return std::nullopt;
  } else {
    return Flag() ? T(Field<typename T::value_type>()) : std::nullopt;
  }
}

template <typename Class>
Class* Decoder::DebugNode(bool is_distinct) {
  // Unlike a call's arguments, a braced list is evaluated in order.
  const auto read = [this]<typename... T>(std::type_identity<std::tuple<T...>>) {
    return std::tuple<T...>{this->Field<T>()...};
  };
  const auto make = [&](const auto&... field) -> Class* {
    if constexpr (!std::is_same_v<Class, llvm::DICompileUnit>) {
      if (!is_distinct) return Class::get(context_, field...);
    }
    return Class::getDistinct(context_, field...);
  };
  return std::apply(make, read(std::type_identity<decltype(Fields(std::declval<Class&>()))>()));
}

void Decoder::CompileUnits() {
  for (uint64_t count = Number(); count > 0; --count)
    common_.compile_units.push_back(DebugNode<llvm::DICompileUnit>(/*is_distinct=*/true));
}

void Decoder::DefineDebugTypes(llvm::StringRef definition) {
  Start(definition);
  const auto list = [this] {
    const auto nodes = List([this] { return Metadata(); });
    return nodes.empty() ? nullptr : llvm::MDTuple::get(context_, nodes);
  };
  for (llvm::DICompileUnit* unit : common_.compile_units) {
    unit->replaceEnumTypes(list());
    unit->replaceRetainedTypes(list());
    unit->replaceGlobalVariables(list());
    unit->replaceImportedEntities(list());
    unit->replaceMacros(list());
  }
  Finish();
}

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
  switch (id) {
    case llvm::Metadata::MDTupleKind: {
      const auto operands = List([this] { return Metadata(); });
      return is_distinct ? llvm::MDTuple::getDistinct(context_, operands)
                         : llvm::MDTuple::get(context_, operands);
    }
    case llvm::Metadata::DICompileUnitKind:
      return At(common_.compile_units, Number());
    case llvm::Metadata::DIAssignIDKind:
      return llvm::DIAssignID::getDistinct(context_);
#define KILN_DECODE(Class)          \
  case llvm::Metadata::Class##Kind: \
    return DebugNode<llvm::Class>(is_distinct);
      KILN_DEBUG_NODES(KILN_DECODE)
#undef KILN_DECODE
    default:
      Malformed();
  }
}

}  // namespace kiln::ir_codec
