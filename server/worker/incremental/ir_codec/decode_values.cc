// Decoder: types, attributes and constants.
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/Constants.h"
#include "server/worker/incremental/ir_codec/decoder.h"

namespace kiln::ir_codec {

llvm::APInt Decoder::Integer() {
  const unsigned bits = Number();
  llvm::SmallVector<uint64_t, 2> words(llvm::APInt::getNumWords(bits));
  for (uint64_t& word : words) word = Number();
  return {bits, words};
}

llvm::ConstantRange Decoder::Range() { return {Integer(), Integer()}; }

llvm::Type* Decoder::Type() {
  return Shared(types_, [this] { return NewType(); });
}

llvm::Type* Decoder::NewType() {
  const auto id = Enum<llvm::Type::TypeID>();
  const auto contained = List([this] { return Type(); });
  switch (id) {
    case llvm::Type::IntegerTyID:
      return llvm::IntegerType::get(context_, Number());
    case llvm::Type::PointerTyID:
      return llvm::PointerType::get(context_, Number());
    case llvm::Type::FunctionTyID:
      return llvm::FunctionType::get(contained[0], llvm::ArrayRef(contained).drop_front(), Flag());
    case llvm::Type::ArrayTyID:
      return llvm::ArrayType::get(contained[0], Number());
    case llvm::Type::FixedVectorTyID:
    case llvm::Type::ScalableVectorTyID:
      return llvm::VectorType::get(contained[0], Number(), id == llvm::Type::ScalableVectorTyID);
    case llvm::Type::StructTyID: {
      const bool is_opaque = Flag();
      const bool is_packed = Flag();
      if (!is_opaque) return llvm::StructType::get(context_, contained, is_packed);
      llvm::StructType* opaque = llvm::StructType::getTypeByName(context_, "opaque");
      return opaque != nullptr ? opaque : llvm::StructType::create(context_, "opaque");
    }
    case llvm::Type::TargetExtTyID: {
      const llvm::StringRef name = String();
      return llvm::TargetExtType::get(context_, name, contained,
                                      List([this]() -> unsigned { return Number(); }));
    }
    default:
      return llvm::Type::getPrimitiveType(context_, id);
  }
}

llvm::Attribute Decoder::Attribute() {
  const auto form = Enum<AttributeForm>();
  if (form == AttributeForm::kUsualFeatures) return usual_features_;
  if (form == AttributeForm::kString) {
    const llvm::StringRef name = String();
    return llvm::Attribute::get(context_, name, String());
  }
  const auto kind = Enum<llvm::Attribute::AttrKind>();
  switch (form) {
    case AttributeForm::kPlain:
      return llvm::Attribute::get(context_, kind);
    case AttributeForm::kInteger:
      return llvm::Attribute::get(context_, kind, Number());
    case AttributeForm::kType:
      return llvm::Attribute::get(context_, kind, Type());
    case AttributeForm::kRange:
      return llvm::Attribute::get(context_, kind, Range());
    default:
      return llvm::Attribute::get(context_, kind, List([this] { return Range(); }));
  }
}

llvm::AttributeSet Decoder::AttributeSet() {
  return llvm::AttributeSet::get(context_, List([this] { return Attribute(); }));
}

llvm::AttributeList Decoder::AttributeList() {
  return Shared(attribute_lists_, [this] {
    auto sets = List([this] { return AttributeSet(); });
    if (sets.size() < 2) sets.resize(2);
    return llvm::AttributeList::get(context_, sets[0], sets[1], llvm::ArrayRef(sets).drop_front(2));
  });
}

llvm::Constant* Decoder::Constant() {
  return Shared(constants_, [this] { return NewConstant(); });
}

llvm::Constant* Decoder::NewConstant() {
  const uint64_t id = Number();
  if (id == llvm::Value::FunctionVal) return Global();
  llvm::Type* type = Type();
  const auto parts = [this] { return List([this] { return Constant(); }); };
  switch (id) {
    case llvm::Value::ConstantIntVal:
      return llvm::ConstantInt::get(type, Integer());
    case llvm::Value::ConstantFPVal:
      return llvm::ConstantFP::get(
          type, llvm::APFloat(type->getScalarType()->getFltSemantics(), Integer()));
    case llvm::Value::ConstantDataArrayVal:
      return llvm::ConstantDataArray::getRaw(String(), type->getArrayNumElements(),
                                             type->getArrayElementType());
    case llvm::Value::ConstantDataVectorVal:
      return llvm::ConstantDataVector::getRaw(
          String(), cast<llvm::FixedVectorType>(type)->getNumElements(), type->getScalarType());
    case llvm::Value::ConstantArrayVal:
      return llvm::ConstantArray::get(cast<llvm::ArrayType>(type), parts());
    case llvm::Value::ConstantStructVal:
      return llvm::ConstantStruct::get(cast<llvm::StructType>(type), parts());
    case llvm::Value::ConstantVectorVal:
      return llvm::ConstantVector::get(parts());
    case llvm::Value::DSOLocalEquivalentVal:
      return llvm::DSOLocalEquivalent::get(cast<llvm::GlobalValue>(parts()[0]));
    case llvm::Value::ConstantExprVal:
      return Expression(type, parts());
    case llvm::Value::BlockAddressVal:
      return llvm::BlockAddress::get(Block());
    case llvm::Value::UndefValueVal:
      return llvm::UndefValue::get(type);
    case llvm::Value::PoisonValueVal:
      return llvm::PoisonValue::get(type);
    default:
      return llvm::Constant::getNullValue(type);
  }
}

llvm::Constant* Decoder::Expression(llvm::Type* type, llvm::ArrayRef<llvm::Constant*> parts) {
  const unsigned opcode = Number();
  const unsigned flags = Number();
  if (llvm::Instruction::isCast(opcode)) return llvm::ConstantExpr::getCast(opcode, parts[0], type);
  if (llvm::Instruction::isBinaryOp(opcode))
    return llvm::ConstantExpr::get(opcode, parts[0], parts[1], flags);
  llvm::Type* element = Type();
  return llvm::ConstantExpr::getGetElementPtr(element, parts[0], parts.drop_front(),
                                              llvm::GEPNoWrapFlags::fromRaw(flags),
                                              Flag() ? std::optional(Range()) : std::nullopt);
}

}  // namespace kiln::ir_codec
