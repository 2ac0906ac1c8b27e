// Encoder: types, attributes and constants.
#include "llvm/IR/ConstantRangeList.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Operator.h"
#include "server/worker/incremental/ir_codec/encoder.h"

namespace kiln::ir_codec {

void Encoder::Integer(const llvm::APInt& value) {
  Number(value.getBitWidth());
  for (unsigned i = 0; i < value.getNumWords(); ++i) Number(value.getRawData()[i]);
}

void Encoder::Range(const llvm::ConstantRange& range) {
  Integer(range.getLower());
  Integer(range.getUpper());
}

void Encoder::Type(const llvm::Type* type) {
  if (!IsNew(types_, type)) return;
  Enum(type->getTypeID());
  Number(type->getNumContainedTypes());
  for (const llvm::Type* contained : type->subtypes()) Type(contained);
  switch (type->getTypeID()) {
    case llvm::Type::IntegerTyID:
      return Number(type->getIntegerBitWidth());
    case llvm::Type::PointerTyID:
      return Number(type->getPointerAddressSpace());
    case llvm::Type::FunctionTyID:
      return Number(type->isFunctionVarArg());
    case llvm::Type::ArrayTyID:
      return Number(type->getArrayNumElements());
    case llvm::Type::FixedVectorTyID:
    case llvm::Type::ScalableVectorTyID:
      return Number(cast<llvm::VectorType>(type)->getElementCount().getKnownMinValue());
    case llvm::Type::StructTyID:
      Number(cast<llvm::StructType>(type)->isOpaque());
      return Number(cast<llvm::StructType>(type)->isPacked());
    case llvm::Type::TargetExtTyID:
      String(type->getTargetExtName());
      Number(cast<llvm::TargetExtType>(type)->getNumIntParameters());
      for (const unsigned number : cast<llvm::TargetExtType>(type)->int_params()) Number(number);
      return;
    default:
      return;
  }
}

void Encoder::Attribute(llvm::Attribute attribute) {
  if (attribute == usual_features_) return Enum(AttributeForm::kUsualFeatures);
  if (attribute.isStringAttribute()) {
    Enum(AttributeForm::kString);
    String(attribute.getKindAsString());
    return String(attribute.getValueAsString());
  }
  const auto start = [&](AttributeForm form) {
    Enum(form);
    Enum(attribute.getKindAsEnum());
  };
  if (attribute.isEnumAttribute()) {
    start(AttributeForm::kPlain);
  } else if (attribute.isIntAttribute()) {
    start(AttributeForm::kInteger);
    Number(attribute.getValueAsInt());
  } else if (attribute.isTypeAttribute()) {
    start(AttributeForm::kType);
    Type(attribute.getValueAsType());
  } else if (attribute.isConstantRangeAttribute()) {
    start(AttributeForm::kRange);
    Range(attribute.getValueAsConstantRange());
  } else {
    start(AttributeForm::kRanges);
    Number(attribute.getValueAsConstantRangeList().size());
    for (const llvm::ConstantRange& range : attribute.getValueAsConstantRangeList()) Range(range);
  }
}

void Encoder::AttributeSet(llvm::AttributeSet attributes) {
  Number(attributes.getNumAttributes());
  for (const llvm::Attribute attribute : attributes) Attribute(attribute);
}

void Encoder::AttributeList(llvm::AttributeList attributes) {
  if (!IsNew<void>(attribute_lists_, attributes.getRawPointer())) return;
  // The function's, the result's, and then each parameter's.
  Number(attributes.getNumAttrSets());
  for (const llvm::AttributeSet set : attributes) AttributeSet(set);
}

void Encoder::Constant(const llvm::Constant* constant) {
  if (!IsNew(constants_, constant)) return;
  if (const auto* global = dyn_cast<llvm::GlobalValue>(constant)) {
    // Of whatever kind: a caller need not change when its callee becomes an alias.
    Enum(llvm::Value::FunctionVal);
    return Global(*global);
  }
  Enum(constant->getValueID());
  Type(constant->getType());
  switch (constant->getValueID()) {
    case llvm::Value::ConstantIntVal:
      return Integer(cast<llvm::ConstantInt>(constant)->getValue());
    case llvm::Value::ConstantFPVal:
      return Integer(cast<llvm::ConstantFP>(constant)->getValue().bitcastToAPInt());
    case llvm::Value::ConstantDataArrayVal:
    case llvm::Value::ConstantDataVectorVal:
      return String(cast<llvm::ConstantDataSequential>(constant)->getRawDataValues());
    case llvm::Value::ConstantArrayVal:
    case llvm::Value::ConstantStructVal:
    case llvm::Value::ConstantVectorVal:
    case llvm::Value::DSOLocalEquivalentVal:
    case llvm::Value::ConstantExprVal:
      Number(constant->getNumOperands());
      for (const llvm::Value* part : constant->operand_values())
        Constant(cast<llvm::Constant>(part));
      if (const auto* expression = dyn_cast<llvm::ConstantExpr>(constant)) Expression(*expression);
      return;
    case llvm::Value::UndefValueVal:
    case llvm::Value::PoisonValueVal:
    case llvm::Value::ConstantAggregateZeroVal:
    case llvm::Value::ConstantPointerNullVal:
    case llvm::Value::ConstantTargetNoneVal:
    case llvm::Value::ConstantTokenNoneVal:
      return;
    case llvm::Value::BlockAddressVal:
      if (const auto* label = cast<llvm::BlockAddress>(constant); label->getFunction() == subject_)
        return Block(label->getBasicBlock());
      return Refuse("the address of a label, outside its function");
    default:
      return Refuse("a constant for control-flow integrity");
  }
}

void Encoder::Expression(const llvm::ConstantExpr& expression) {
  Number(expression.getOpcode());
  Number(expression.getRawSubclassOptionalData());
  if (const auto* address = dyn_cast<llvm::GEPOperator>(&expression)) {
    Type(address->getSourceElementType());
    const std::optional<llvm::ConstantRange> range = address->getInRange();
    Number(range.has_value());
    if (range) Range(*range);
  } else if (!expression.isCast() && !llvm::Instruction::isBinaryOp(expression.getOpcode())) {
    Refuse(llvm::Twine("a constant ") + expression.getOpcodeName());
  }
}

}  // namespace kiln::ir_codec
