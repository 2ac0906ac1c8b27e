// Declarations: types and their members.

#include "llvm/CodeGen/DebugHandlerBase.h"
#include "llvm/IR/Constants.h"
#include "server/worker/incremental/debug/declarations.h"

namespace kiln::debug {
namespace {

using namespace llvm::dwarf;  // NOLINT(google-build-using-namespace): constants with prefixes.

bool IsUnsigned(const llvm::DIType* type) {
  return type != nullptr && llvm::DebugHandlerBase::isUnsignedDIType(type);
}

}  // namespace

bool Declarations::IsC() const {
  return isC(static_cast<SourceLanguage>(unit_.getSourceLanguage().getName()));
}

Entry* Declarations::Type(const llvm::DIType* type) {
  if (type == nullptr) return nullptr;
  if (Entry* known = entries_.lookup(type)) return known;
  Entry& parent = Scope(type->getScope());
  // Making its parent may have made it.
  if (Entry* known = entries_.lookup(type)) return known;
  Entry& entry = tree_.New(type->getTag(), &parent);
  entries_[type] = &entry;
  tree_.AddString(entry, DW_AT_name, type->getName());
  switch (type->getMetadataID()) {
    case llvm::Metadata::DIBasicTypeKind:
      Describe(*cast<llvm::DIBasicType>(type), entry);
      break;
    case llvm::Metadata::DIDerivedTypeKind:
      Describe(*cast<llvm::DIDerivedType>(type), entry);
      break;
    case llvm::Metadata::DISubroutineTypeKind:
      Describe(*cast<llvm::DISubroutineType>(type), entry);
      break;
    case llvm::Metadata::DICompositeTypeKind:
      Describe(*cast<llvm::DICompositeType>(type), entry);
      break;
    default:
      sections_.Refuse(TagString(type->getTag()));
  }
  return &entry;
}

void Declarations::Describe(const llvm::DIBasicType& type, Entry& entry) {
  if (type.getTag() == DW_TAG_unspecified_type) return;
  entry.AddNumber(DW_AT_encoding, type.getEncoding());
  entry.AddNumber(DW_AT_byte_size, llvm::divideCeil(type.getSizeInBits(), 8));
  if (const uint32_t bits = type.getDataSizeInBits(); bits != 0 && bits != type.getSizeInBits())
    entry.AddNumber(DW_AT_bit_size, bits);
  if (type.isBigEndian() || type.isLittleEndian())
    entry.AddNumber(DW_AT_endianity, type.isBigEndian() ? DW_END_big : DW_END_little);
}

void Declarations::Describe(const llvm::DIDerivedType& type, Entry& entry) {
  const Tag tag = type.getTag();
  AddType(entry, type.getBaseType());
  AddAnnotations(entry, type.getAnnotations());
  if (tag == DW_TAG_typedef) AddAlignment(entry, type.getAlignInBytes());
  if (type.getSizeInBits() >= 8 &&
      !llvm::is_contained({DW_TAG_pointer_type, DW_TAG_ptr_to_member_type, DW_TAG_reference_type,
                           DW_TAG_rvalue_reference_type},
                          tag))
    entry.AddNumber(DW_AT_byte_size, type.getSizeInBits() / 8);
  if (tag == DW_TAG_ptr_to_member_type)
    entry.AddReference(DW_AT_containing_type, Type(type.getClassType()));
  AddAccess(entry, type.getFlags());
  if (!type.isForwardDecl()) AddPosition(entry, type.getFile(), type.getLine());
  if (const auto space = type.getDWARFAddressSpace())
    entry.Add(DW_AT_address_class, DW_FORM_data4, *space);
  if (tag == DW_TAG_template_alias) AddTemplateParameters(entry, type.getTemplateParams().get());
  if (type.getPtrAuthData()) sections_.Refuse("an authenticated pointer");
}

void Declarations::Describe(const llvm::DISubroutineType& type, Entry& entry) {
  const llvm::DITypeRefArray types = type.getTypeArray();
  if (types.size() > 0) AddType(entry, types[0]);
  AddParameters(entry, types);
  entry.AddFlag(DW_AT_prototyped, IsC() && (types.size() != 2 || types[1] != nullptr));
  if (type.getCC() > DW_CC_normal) entry.AddNumber(DW_AT_calling_convention, type.getCC());
  entry.AddFlag(DW_AT_reference, type.isLValueReference());
  entry.AddFlag(DW_AT_rvalue_reference, type.isRValueReference());
}

void Declarations::Describe(const llvm::DICompositeType& type, Entry& entry) {
  const Tag tag = type.getTag();
  AddAnnotations(entry, type.getAnnotations());
  if (tag == DW_TAG_array_type) return DescribeArray(type, entry);
  if (tag == DW_TAG_enumeration_type) {
    AddType(entry, type.getBaseType());
    entry.AddFlag(DW_AT_enum_class, type.getBaseType() != nullptr &&
                                        (type.getFlags() & llvm::DINode::FlagEnumClass) != 0);
  } else if (llvm::is_contained({DW_TAG_structure_type, DW_TAG_class_type, DW_TAG_union_type},
                                tag)) {
    AddTemplateParameters(entry, type.getTemplateParams().get());
    entry.AddFlag(DW_AT_export_symbols, type.getExportSymbols());
    entry.AddReference(DW_AT_containing_type, Type(type.getVTableHolder()));
    if (type.isTypePassByValue() || type.isTypePassByReference()) {
      entry.AddNumber(DW_AT_calling_convention,
                      type.isTypePassByValue() ? DW_CC_pass_by_value : DW_CC_pass_by_reference);
    }
  } else {
    return sections_.Refuse(TagString(tag));
  }
  for (const llvm::DINode* element : type.getElements()) {
    if (element != nullptr) AddElement(*element, type, entry);
  }
  const uint64_t bytes = type.getSizeInBits() / 8;
  if (!type.isForwardDecl() || (tag == DW_TAG_enumeration_type && bytes != 0))
    entry.AddNumber(DW_AT_byte_size, bytes);
  entry.AddFlag(DW_AT_declaration, type.isForwardDecl());
  AddAccess(entry, type.getFlags());
  if (!type.isForwardDecl()) AddPosition(entry, type.getFile(), type.getLine());
  AddAlignment(entry, type.getAlignInBytes());
}

void Declarations::DescribeArray(const llvm::DICompositeType& type, Entry& entry) {
  entry.AddFlag(DW_AT_GNU_vector, type.isVector());
  AddType(entry, type.getBaseType());
  if (index_type_ == nullptr) {
    index_type_ = &tree_.New(DW_TAG_base_type, &tree_.root());
    tree_.AddString(*index_type_, DW_AT_name, "__ARRAY_SIZE_TYPE__");
    index_type_->AddNumber(DW_AT_byte_size, 8);
    index_type_->AddNumber(DW_AT_encoding, DW_ATE_unsigned);
  }
  for (const llvm::DINode* element : type.getElements()) {
    const auto* range = dyn_cast_or_null<llvm::DISubrange>(element);
    if (range == nullptr || range->getRawStride() != nullptr) return sections_.Refuse("an array");
    Entry& child = tree_.New(DW_TAG_subrange_type, &entry);
    child.AddReference(DW_AT_type, index_type_);
    AddBound(child, DW_AT_lower_bound, range->getLowerBound());
    AddBound(child, DW_AT_count, range->getCount());
    AddBound(child, DW_AT_upper_bound, range->getUpperBound());
    // A vector of three has room for four.
    if (const auto* count = dyn_cast_if_present<llvm::ConstantInt*>(range->getCount());
        count != nullptr && type.isVector() && type.getBaseType() != nullptr &&
        count->getZExtValue() * type.getBaseType()->getSizeInBits() != type.getSizeInBits())
      entry.AddNumber(DW_AT_byte_size, type.getSizeInBits() / 8);
  }
}

void Declarations::AddBound(Entry& entry, dwarf::Attribute name,
                            llvm::DISubrange::BoundType bound) {
  if (const auto* number = dyn_cast_if_present<llvm::ConstantInt*>(bound)) {
    if (name == DW_AT_count) {
      if (!number->isMinusOne()) entry.AddNumber(name, number->getSExtValue());
    } else if (name != DW_AT_lower_bound || !number->isZero()) {
      entry.Add(name, DW_FORM_sdata, number->getSExtValue());
    }
  } else if (const auto* variable = dyn_cast_if_present<llvm::DIVariable*>(bound)) {
    const auto* local = dyn_cast<llvm::DILocalVariable>(variable);
    Entry* concrete = instances_.concrete.lookup(variable);
    const bool is_abstract = local != nullptr && HasAbstract(*local->getScope());
    entry.AddReference(name, is_abstract ? &AbstractLocal(*local) : concrete);
  } else if (const auto* expression = dyn_cast_if_present<llvm::DIExpression*>(bound)) {
    // The length of a scalable vector is a multiple of a register's value.
    Section bytes;
    for (const llvm::DIExpression::ExprOperand& step : expression->expr_ops()) {
      if (!llvm::is_contained<uint64_t>(
              {DW_OP_bregx, DW_OP_constu, DW_OP_mul, DW_OP_div, DW_OP_minus}, step.getOp()))
        return sections_.Refuse("an array's bound");
      PutFixed(bytes, step.getOp(), 1);
      if (step.getNumArgs() > 0) PutUnsigned(bytes, step.getArg(0));
      if (step.getNumArgs() > 1) PutSigned(bytes, static_cast<int64_t>(step.getArg(1)));
    }
    AddExpression(entry, name, bytes);
  }
}

void Declarations::AddElement(const llvm::DINode& element, const llvm::DICompositeType& type,
                              Entry& parent) {
  if (const auto* enumerator = dyn_cast<llvm::DIEnumerator>(&element)) {
    Entry& entry = tree_.New(DW_TAG_enumerator, &parent);
    tree_.AddString(entry, DW_AT_name, enumerator->getName());
    AddConstant(entry, enumerator->getValue(), IsUnsigned(type.getBaseType()));
  } else if (const auto* function = dyn_cast<llvm::DISubprogram>(&element)) {
    Function(*function);
  } else if (const auto* member = dyn_cast<llvm::DIDerivedType>(&element)) {
    if (member->getTag() == DW_TAG_friend) {
      tree_.New(DW_TAG_friend, &parent).AddReference(DW_AT_friend, Type(member->getBaseType()));
    } else if (member->isStaticMember()) {
      StaticMember(*member);
    } else {
      AddMember(*member, parent);
    }
  } else if (!isa<llvm::DICompositeType>(element) || element.getTag() == DW_TAG_variant_part) {
    sections_.Refuse(TagString(element.getTag()));
  }
}

void Declarations::AddMember(const llvm::DIDerivedType& member, Entry& parent) {
  Entry& entry = tree_.New(member.getTag(), &parent);
  tree_.AddString(entry, DW_AT_name, member.getName());
  AddAnnotations(entry, member.getAnnotations());
  AddType(entry, member.getBaseType());
  AddPosition(entry, member.getFile(), member.getLine());
  if (member.getTag() == DW_TAG_inheritance && member.isVirtual()) {
    // The object's vtable holds the base's offset, this far before its address point.
    Section bytes;
    for (const uint8_t step : {DW_OP_dup, DW_OP_deref, DW_OP_constu}) PutFixed(bytes, step, 1);
    PutUnsigned(bytes, member.getOffsetInBits());
    for (const uint8_t step : {DW_OP_minus, DW_OP_deref, DW_OP_plus}) PutFixed(bytes, step, 1);
    AddExpression(entry, DW_AT_data_member_location, bytes);
  } else if (member.isBitField()) {
    entry.AddNumber(DW_AT_bit_size, member.getSizeInBits());
    entry.AddNumber(DW_AT_data_bit_offset, member.getOffsetInBits());
  } else {
    AddAlignment(entry, member.getAlignInBytes());
    entry.AddNumber(DW_AT_data_member_location, member.getOffsetInBits() / 8);
  }
  AddAccess(entry, member.getFlags());
  if (member.isVirtual()) entry.AddNumber(DW_AT_virtuality, DW_VIRTUALITY_virtual);
  entry.AddFlag(DW_AT_artificial, member.isArtificial());
}

Entry& Declarations::StaticMember(const llvm::DIDerivedType& member) {
  Entry& parent = Scope(member.getScope());
  if (Entry* known = entries_.lookup(&member)) return *known;
  Entry& entry = tree_.New(member.getTag(), &parent);
  entries_[&member] = &entry;
  tree_.AddString(entry, DW_AT_name, member.getName());
  AddType(entry, member.getBaseType());
  AddPosition(entry, member.getFile(), member.getLine());
  entry.AddFlag(DW_AT_external);
  entry.AddFlag(DW_AT_declaration);
  entry.AddFlag(DW_AT_artificial, member.isArtificial());
  AddAccess(entry, member.getFlags());
  AddConstant(entry, member.getConstant(), member.getBaseType());
  AddAlignment(entry, member.getAlignInBytes());
  return entry;
}

void Declarations::AddParameters(Entry& entry, llvm::DITypeRefArray types) {
  for (unsigned i = 1; i < types.size(); ++i) {
    const llvm::DIType* type = types[i];
    Entry& parameter = tree_.New(
        type != nullptr ? DW_TAG_formal_parameter : DW_TAG_unspecified_parameters, &entry);
    if (type == nullptr) continue;
    AddType(parameter, type);
    parameter.AddFlag(DW_AT_artificial, type->isArtificial());
    if (type->isObjectPointer() && entry.tag == DW_TAG_subprogram)
      entry.AddReference(DW_AT_object_pointer, &parameter);
  }
}

// One whose value is a global's address has no value here: that must not keep the global alive.
void Declarations::AddTemplateParameters(Entry& entry, llvm::DINodeArray parameters) {
  for (const llvm::DINode* node : parameters) {
    const auto& parameter = *cast<llvm::DITemplateParameter>(node);
    Entry& child = tree_.New(parameter.getTag(), &entry);
    AddType(child, parameter.getType());
    tree_.AddString(child, DW_AT_name, parameter.getName());
    child.AddFlag(DW_AT_default_value, parameter.isDefault());
    const auto* with_value = dyn_cast<llvm::DITemplateValueParameter>(&parameter);
    llvm::Metadata* value = with_value != nullptr ? with_value->getValue() : nullptr;
    if (const auto* name = dyn_cast_or_null<llvm::MDString>(value)) {
      tree_.AddString(child, DW_AT_GNU_template_name, name->getString());
    } else if (const auto* pack = dyn_cast_or_null<llvm::MDTuple>(value)) {
      AddTemplateParameters(child, pack);
    } else {
      AddConstant(child, llvm::mdconst::dyn_extract_or_null<llvm::Constant>(value),
                  parameter.getType());
    }
  }
}

void Declarations::AddConstant(Entry& entry, const llvm::Constant* value,
                               const llvm::DIType* type) {
  if (const auto* integer = dyn_cast_or_null<llvm::ConstantInt>(value)) {
    AddConstant(entry, integer->getValue(), IsUnsigned(type));
  } else if (const auto* real = dyn_cast_or_null<llvm::ConstantFP>(value)) {
    AddConstant(entry, real->getValue().bitcastToAPInt(), /*is_unsigned=*/true);
  }
}

void Declarations::AddConstant(Entry& entry, const llvm::APInt& value, bool is_unsigned) {
  if (value.getBitWidth() <= 64) {
    return is_unsigned ? entry.Add(DW_AT_const_value, DW_FORM_udata, value.getZExtValue())
                       : entry.Add(DW_AT_const_value, DW_FORM_sdata, value.getSExtValue());
  }
  tree_.AddRaw(entry, DW_AT_const_value, DW_FORM_block, [&](Section& raw) {
    const unsigned bytes = value.getBitWidth() / 8;
    PutUnsigned(raw, bytes);
    for (unsigned i = 0; i < bytes; ++i) PutFixed(raw, value.extractBitsAsZExtValue(8, 8 * i), 1);
  });
}

void Declarations::AddExpression(Entry& entry, dwarf::Attribute name, const Section& steps) {
  tree_.AddRaw(entry, name, DW_FORM_exprloc, [&](Section& raw) {
    PutUnsigned(raw, steps.bytes.size());
    raw.bytes += steps.bytes;
  });
}

void Declarations::AddAccess(Entry& entry, llvm::DINode::DIFlags flags) {
  const auto access = flags & llvm::DINode::FlagAccessibility;
  if (access == llvm::DINode::FlagZero) return;
  entry.AddNumber(DW_AT_accessibility, access == llvm::DINode::FlagPublic      ? DW_ACCESS_public
                                       : access == llvm::DINode::FlagProtected ? DW_ACCESS_protected
                                                                               : DW_ACCESS_private);
}

void Declarations::AddAlignment(Entry& entry, uint32_t bytes) {
  if (bytes != 0) entry.Add(DW_AT_alignment, DW_FORM_udata, bytes);
}

}  // namespace kiln::debug
