// Decoder: a function's instructions.
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Operator.h"
#include "server/worker/incremental/ir_codec/decoder.h"

namespace kiln::ir_codec {
namespace {

using llvm::Instruction;

// LLVM gives an instruction's flags as one byte, but takes them only by name.
void SetFlags(Instruction& instruction, unsigned flags) {
  if (auto* address = dyn_cast<llvm::GetElementPtrInst>(&instruction)) {
    address->setNoWrapFlags(llvm::GEPNoWrapFlags::fromRaw(flags));
  } else if (isa<llvm::FPMathOperator>(instruction)) {
    using Math = llvm::FastMathFlags;
    instruction.setHasAllowReassoc(flags & Math::AllowReassoc);
    instruction.setHasNoNaNs(flags & Math::NoNaNs);
    instruction.setHasNoInfs(flags & Math::NoInfs);
    instruction.setHasNoSignedZeros(flags & Math::NoSignedZeros);
    instruction.setHasAllowReciprocal(flags & Math::AllowReciprocal);
    instruction.setHasAllowContract(flags & Math::AllowContract);
    instruction.setHasApproxFunc(flags & Math::ApproxFunc);
  } else if (isa<llvm::OverflowingBinaryOperator, llvm::TruncInst>(instruction)) {
    instruction.setHasNoUnsignedWrap(flags & llvm::OverflowingBinaryOperator::NoUnsignedWrap);
    instruction.setHasNoSignedWrap(flags & llvm::OverflowingBinaryOperator::NoSignedWrap);
  } else if (isa<llvm::PossiblyExactOperator>(instruction)) {
    instruction.setIsExact();
  } else if (auto* either = dyn_cast<llvm::PossiblyDisjointInst>(&instruction)) {
    either->setIsDisjoint(true);
  } else if (isa<llvm::PossiblyNonNegInst>(instruction)) {
    instruction.setNonNeg();
  } else if (auto* comparison = dyn_cast<llvm::ICmpInst>(&instruction)) {
    comparison->setSameSign();
  }
}

struct Access {
  llvm::Align alignment;
  bool is_volatile;
  llvm::AtomicOrdering ordering;
  llvm::SyncScope::ID scope;
};

}  // namespace

void Decoder::Body(llvm::Function& function) {
  if (Flag()) function.setPersonalityFn(Constant());
  locals_.clear();
  for (llvm::Argument& argument : function.args()) locals_.push_back(&argument);
  blocks_.resize(Number());
  for (llvm::BasicBlock*& block : blocks_)
    block = llvm::BasicBlock::Create(context_, "", &function);
  for (llvm::BasicBlock* block : blocks_) {
    while (block->empty() || !block->back().isTerminator()) Instruction(*block);
  }
}

void Decoder::Instruction(llvm::BasicBlock& block) {
  llvm::Instruction& instruction = *Particulars(Number());
  instruction.insertInto(&block, block.end());
  if (!instruction.getType()->isVoidTy()) {
    if (const auto later = later_locals_.find(locals_.size()); later != later_locals_.end()) {
      later->second->replaceAllUsesWith(&instruction);
      later->second->deleteValue();
      later_locals_.erase(later);
    }
    locals_.push_back(&instruction);
  }
  if (const unsigned flags = Number(); flags != 0) {
    SetFlags(instruction, flags);
    if (instruction.getRawSubclassOptionalData() != flags) Malformed();
  }
  for (const auto& [kind, node] : Attachments()) instruction.setMetadata(kind, node);
  if (common_.compile_unit != nullptr) DebugRecords(instruction);
}

Instruction* Decoder::Particulars(unsigned opcode) {
  switch (opcode) {
    case Instruction::Call:
    case Instruction::CallBr:
    case Instruction::Invoke:
      return Call(opcode);
    case Instruction::IndirectBr: {
      llvm::Value* address = Operand();
      const auto targets = List([this] { return Block(); });
      auto* jump = llvm::IndirectBrInst::Create(address, targets.size());
      for (llvm::BasicBlock* target : targets) jump->addDestination(target);
      return jump;
    }
    case Instruction::Switch: {
      llvm::Value* condition = Operand();
      llvm::BasicBlock* otherwise = Block();
      const unsigned arms = Number();
      auto* choice = llvm::SwitchInst::Create(condition, otherwise, arms);
      for (unsigned i = 0; i < arms; ++i) {
        auto* value = cast<llvm::ConstantInt>(Constant());
        choice->addCase(value, Block());
      }
      return choice;
    }
    case Instruction::Br: {
      if (!Flag()) return llvm::BranchInst::Create(Block());
      llvm::BasicBlock* taken = Block();
      llvm::BasicBlock* otherwise = Block();
      return llvm::BranchInst::Create(taken, otherwise, Operand());
    }
    default:
      return FromOperands(opcode, List([this] { return Operand(); }));
  }
}

Instruction* Decoder::FromOperands(unsigned opcode, llvm::ArrayRef<llvm::Value*> operands) {
  const auto access = [this] {
    return Access{Alignment().valueOrOne(), Flag(), Enum<llvm::AtomicOrdering>(), Scope()};
  };
  const auto indices = [this] { return List([this] { return Enum<unsigned>(); }); };
  if (Instruction::isCast(opcode))
    return llvm::CastInst::Create(static_cast<Instruction::CastOps>(opcode), operands[0], Type());
  if (Instruction::isBinaryOp(opcode)) {
    return llvm::BinaryOperator::Create(static_cast<Instruction::BinaryOps>(opcode), operands[0],
                                        operands[1]);
  }
  switch (opcode) {
    case Instruction::Ret:
      return llvm::ReturnInst::Create(context_, operands.empty() ? nullptr : operands[0]);
    case Instruction::Resume:
      return llvm::ResumeInst::Create(operands[0]);
    case Instruction::Unreachable:
      return new llvm::UnreachableInst(context_);
    case Instruction::FNeg:
      return llvm::UnaryOperator::CreateFNeg(operands[0]);
    case Instruction::Freeze:
      return new llvm::FreezeInst(operands[0]);
    case Instruction::Select:
      return llvm::SelectInst::Create(operands[0], operands[1], operands[2]);
    case Instruction::ExtractElement:
      return llvm::ExtractElementInst::Create(operands[0], operands[1]);
    case Instruction::InsertElement:
      return llvm::InsertElementInst::Create(operands[0], operands[1], operands[2]);
    case Instruction::Alloca: {
      llvm::Type* type = Type();
      const unsigned address_space = Number();
      return new llvm::AllocaInst(type, address_space, operands[0], Alignment().valueOrOne());
    }
    case Instruction::Load: {
      llvm::Type* type = Type();
      const Access how = access();
      return new llvm::LoadInst(type, operands[0], "", how.is_volatile, how.alignment, how.ordering,
                                how.scope);
    }
    case Instruction::Store: {
      const Access how = access();
      return new llvm::StoreInst(operands[0], operands[1], how.is_volatile, how.alignment,
                                 how.ordering, how.scope);
    }
    case Instruction::AtomicCmpXchg: {
      const Access how = access();
      auto* swap =
          new llvm::AtomicCmpXchgInst(operands[0], operands[1], operands[2], how.alignment,
                                      how.ordering, Enum<llvm::AtomicOrdering>(), how.scope);
      swap->setVolatile(how.is_volatile);
      swap->setWeak(Flag());
      return swap;
    }
    case Instruction::AtomicRMW: {
      const Access how = access();
      auto* update = new llvm::AtomicRMWInst(Enum<llvm::AtomicRMWInst::BinOp>(), operands[0],
                                             operands[1], how.alignment, how.ordering, how.scope);
      update->setVolatile(how.is_volatile);
      return update;
    }
    case Instruction::Fence: {
      const auto ordering = Enum<llvm::AtomicOrdering>();
      return new llvm::FenceInst(context_, ordering, Scope());
    }
    case Instruction::GetElementPtr:
      return llvm::GetElementPtrInst::Create(Type(), operands[0], operands.drop_front());
    case Instruction::ICmp:
    case Instruction::FCmp:
      return llvm::CmpInst::Create(static_cast<Instruction::OtherOps>(opcode),
                                   Enum<llvm::CmpInst::Predicate>(), operands[0], operands[1]);
    case Instruction::PHI: {
      auto* phi = llvm::PHINode::Create(Type(), operands.size());
      for (llvm::Value* value : operands) phi->addIncoming(value, Block());
      return phi;
    }
    case Instruction::VAArg:
      return new llvm::VAArgInst(operands[0], Type());
    case Instruction::ShuffleVector:
      return new llvm::ShuffleVectorInst(operands[0], operands[1],
                                         List([this] { return Enum<int>(); }));
    case Instruction::ExtractValue:
      return llvm::ExtractValueInst::Create(operands[0], indices());
    case Instruction::InsertValue:
      return llvm::InsertValueInst::Create(operands[0], operands[1], indices());
    case Instruction::LandingPad: {
      auto* pad = llvm::LandingPadInst::Create(Type(), operands.size());
      for (llvm::Value* clause : operands) pad->addClause(cast<llvm::Constant>(clause));
      pad->setCleanup(Flag());
      return pad;
    }
    default:
      Malformed();
  }
}

Instruction* Decoder::Call(unsigned opcode) {
  const auto operands = [this] { return List([this] { return Operand(); }); };
  auto* type = cast<llvm::FunctionType>(Type());
  llvm::Value* callee = Operand();
  const auto arguments = operands();
  const auto bundles = List([&] {
    std::string tag = String().str();
    return llvm::OperandBundleDef(std::move(tag), llvm::ArrayRef(operands()));
  });
  llvm::CallBase* call = nullptr;
  if (opcode == Instruction::Invoke) {
    llvm::BasicBlock* normal = Block();
    call = llvm::InvokeInst::Create(type, callee, normal, Block(), arguments, bundles);
  } else if (opcode == Instruction::CallBr) {
    llvm::BasicBlock* normal = Block();
    call = llvm::CallBrInst::Create(type, callee, normal, List([this] { return Block(); }),
                                    arguments, bundles);
  } else {
    call = llvm::CallInst::Create(type, callee, arguments, bundles);
    cast<llvm::CallInst>(call)->setTailCallKind(Enum<llvm::CallInst::TailCallKind>());
  }
  call->setCallingConv(Number());
  call->setAttributes(AttributeList());
  return call;
}

void Decoder::DebugRecords(llvm::Instruction& instruction) {
  using Variable = llvm::DbgVariableRecord;
  const auto read = [this]() -> llvm::DbgRecord* {
    const auto* position = MetadataOf<llvm::DILocation>();
    if (!Flag()) return new llvm::DbgLabelRecord(MetadataOf<llvm::DILabel>(), position);
    const auto type = Enum<Variable::LocationType>();
    llvm::Metadata* value = Metadata();
    auto* variable = MetadataOf<llvm::DILocalVariable>();
    auto* expression = MetadataOf<llvm::DIExpression>();
    if (type != Variable::LocationType::Assign)
      return new Variable(value, variable, expression, position, type);
    auto* assignment = MetadataOf<llvm::DIAssignID>();
    llvm::Metadata* address = Metadata();
    return new Variable(value, variable, expression, assignment, address,
                        MetadataOf<llvm::DIExpression>(), position);
  };
  for (llvm::DbgRecord* record : List(read))
    instruction.getParent()->insertDbgRecordBefore(record, instruction.getIterator());
}

llvm::Value* Decoder::Operand() {
  const uint64_t tagged = Number();
  const uint64_t number = tagged >> kOperandTagBits;
  switch (static_cast<OperandTag>(tagged & ((1U << kOperandTagBits) - 1))) {
    case OperandTag::kEarlier:
      return At(locals_, locals_.size() - 1 - number);
    case OperandTag::kLater: {
      llvm::Type* type = Type();
      llvm::Value*& later = later_locals_[number];
      if (later == nullptr) later = new llvm::Argument(type);
      return later;
    }
    case OperandTag::kConstant:
      return Constant();
    case OperandTag::kOther:
      break;
  }
  if (static_cast<OtherOperand>(number) == OtherOperand::kMetadata)
    return llvm::MetadataAsValue::get(context_, Metadata());
  auto* type = cast<llvm::FunctionType>(Type());
  const llvm::StringRef text = String();
  const llvm::StringRef constraints = String();
  const bool has_side_effects = Flag();
  const bool aligns_stack = Flag();
  const auto dialect = Enum<llvm::InlineAsm::AsmDialect>();
  return llvm::InlineAsm::get(type, text, constraints, has_side_effects, aligns_stack, dialect,
                              Flag());
}

llvm::SyncScope::ID Decoder::Scope() {
  const llvm::StringRef name = String();
  return name.empty() ? llvm::SyncScope::ID{llvm::SyncScope::System}
                      : context_.getOrInsertSyncScopeID(name);
}

}  // namespace kiln::ir_codec
