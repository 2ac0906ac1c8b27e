// Encoder: a function's instructions.
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Support/SaveAndRestore.h"
#include "server/worker/incremental/ir_codec/encoder.h"

namespace kiln::ir_codec {

namespace {

using llvm::Instruction;

Usage UsageOf(const llvm::CallBase& call) {
  if (call.hasFnAttr(llvm::Attribute::AlwaysInline)) return Usage::kForcedCall;
  return llvm::any_of(call.args(), llvm::IsaPred<llvm::Constant>) ? Usage::kCallWithConstant
                                                                  : Usage::kCall;
}

}  // namespace

void Encoder::Body(const llvm::Function& function) {
  if (function.hasPrefixData() || function.hasPrologueData() || function.hasGC())
    Refuse("a function with prefix data, prologue data or a garbage collector");
  Number(function.hasPersonalityFn());
  if (function.hasPersonalityFn()) Constant(function.getPersonalityFn());

  locals_.clear();
  blocks_.resize(function.getMaxBlockNumber());
  for (const llvm::Argument& argument : function.args())
    locals_.try_emplace(&argument, locals_.size());
  locals_written_ = locals_.size();
  uint32_t blocks = 0;
  for (const llvm::BasicBlock& block : function) {
    blocks_[block.getNumber()] = blocks++;
    for (const llvm::Instruction& instruction : block) {
      if (!instruction.getType()->isVoidTy()) locals_.try_emplace(&instruction, locals_.size());
    }
  }
  Number(blocks);
  for (const llvm::BasicBlock& block : function) {
    for (const llvm::Instruction& instruction : block) Instruction(instruction);
  }
}

void Encoder::Instruction(const llvm::Instruction& instruction) {
  Number(instruction.getOpcode());
  Particulars(instruction);
  if (!instruction.getType()->isVoidTy()) ++locals_written_;
  Number(instruction.getRawSubclassOptionalData());
  AttachmentList attachments;
  instruction.getAllMetadata(attachments);
  // That names a debug type, which only CodeView has a use for.
  llvm::erase_if(attachments, [this](const auto& attachment) {
    return attachment.first >= kFixedMetadataKinds &&
           metadata_kinds_[attachment.first] == "heapallocsite";
  });
  Attachments(attachments);
  if (common_.compile_unit != nullptr) {
    DebugRecords(instruction);
  } else if (instruction.hasDbgRecords()) {
    Refuse("debug records but no compile unit");
  }
}

void Encoder::Particulars(const llvm::Instruction& instruction) {
  const auto access = [this](const auto& memory, llvm::AtomicOrdering ordering) {
    Alignment(memory.getAlign());
    Number(memory.isVolatile());
    Enum(ordering);
    Scope(memory.getSyncScopeID());
  };
  const auto numbers = [this](const auto& list) {
    Number(list.size());
    for (const auto number : list) Number(static_cast<uint32_t>(number));
  };
  if (const auto* call = dyn_cast<llvm::CallBase>(&instruction)) return Call(*call);
  if (const auto* choice = dyn_cast<llvm::SwitchInst>(&instruction)) {
    Operand(choice->getCondition());
    Block(choice->getDefaultDest());
    Number(choice->getNumCases());
    for (const auto& arm : choice->cases()) {
      Constant(arm.getCaseValue());
      Block(arm.getCaseSuccessor());
    }
    return;
  }
  if (const auto* branch = dyn_cast<llvm::BranchInst>(&instruction)) {
    Number(branch->isConditional());
    Block(branch->getSuccessor(0));
    if (branch->isUnconditional()) return;
    Block(branch->getSuccessor(1));
    return Operand(branch->getCondition());
  }
  if (const auto* jump = dyn_cast<llvm::IndirectBrInst>(&instruction)) {
    Operand(jump->getAddress());
    Number(jump->getNumDestinations());
    for (const llvm::BasicBlock* target : jump->successors()) Block(target);
    return;
  }
  if (instruction.isEHPad() && !isa<llvm::LandingPadInst>(instruction)) return Refuse("funclets");
  if (isa<llvm::CleanupReturnInst, llvm::CatchReturnInst>(instruction)) return Refuse("funclets");

  Operands(instruction);
  if (instruction.isCast()) return Type(instruction.getType());
  switch (instruction.getOpcode()) {
    case Instruction::Alloca: {
      const auto& slot = cast<llvm::AllocaInst>(instruction);
      if (slot.isUsedWithInAlloca() || slot.isSwiftError()) Refuse("a special alloca");
      Type(slot.getAllocatedType());
      Number(slot.getAddressSpace());
      return Alignment(slot.getAlign());
    }
    case Instruction::Load:
      Type(instruction.getType());
      return access(cast<llvm::LoadInst>(instruction),
                    cast<llvm::LoadInst>(instruction).getOrdering());
    case Instruction::Store:
      return access(cast<llvm::StoreInst>(instruction),
                    cast<llvm::StoreInst>(instruction).getOrdering());
    case Instruction::AtomicCmpXchg: {
      const auto& swap = cast<llvm::AtomicCmpXchgInst>(instruction);
      access(swap, swap.getSuccessOrdering());
      Enum(swap.getFailureOrdering());
      return Number(swap.isWeak());
    }
    case Instruction::AtomicRMW: {
      const auto& update = cast<llvm::AtomicRMWInst>(instruction);
      access(update, update.getOrdering());
      return Enum(update.getOperation());
    }
    case Instruction::Fence:
      Enum(cast<llvm::FenceInst>(instruction).getOrdering());
      return Scope(cast<llvm::FenceInst>(instruction).getSyncScopeID());
    case Instruction::GetElementPtr:
      return Type(cast<llvm::GetElementPtrInst>(instruction).getSourceElementType());
    case Instruction::ICmp:
    case Instruction::FCmp:
      return Enum(cast<llvm::CmpInst>(instruction).getPredicate());
    case Instruction::PHI:
      Type(instruction.getType());
      for (const llvm::BasicBlock* block : cast<llvm::PHINode>(instruction).blocks()) Block(block);
      return;
    case Instruction::VAArg:
      return Type(instruction.getType());
    case Instruction::ShuffleVector:
      return numbers(cast<llvm::ShuffleVectorInst>(instruction).getShuffleMask());
    case Instruction::ExtractValue:
      return numbers(cast<llvm::ExtractValueInst>(instruction).getIndices());
    case Instruction::InsertValue:
      return numbers(cast<llvm::InsertValueInst>(instruction).getIndices());
    case Instruction::LandingPad:
      Type(instruction.getType());
      return Number(cast<llvm::LandingPadInst>(instruction).isCleanup());
    default:
      return;
  }
}

void Encoder::Call(const llvm::CallBase& call) {
  Type(call.getFunctionType());
  Operand(call.getCalledOperand());
  if (const auto* callee = dyn_cast<llvm::GlobalValue>(call.getCalledOperand())) {
    if (const auto entry = references_.find(callee); entry != references_.end()) {
      Usage& usage = part_.references[entry->second].usage;
      usage = std::max(usage, UsageOf(call));
    }
  } else if (!call.isInlineAsm()) {
    part_.calls_indirectly = true;
  }
  Number(call.arg_size());
  for (const llvm::Value* argument : call.args()) Operand(argument);
  Number(call.getNumOperandBundles());
  for (unsigned i = 0; i < call.getNumOperandBundles(); ++i) {
    const llvm::OperandBundleUse bundle = call.getOperandBundleAt(i);
    String(bundle.getTagName());
    Number(bundle.Inputs.size());
    for (const llvm::Value* input : bundle.Inputs) Operand(input);
  }
  if (const auto* invoke = dyn_cast<llvm::InvokeInst>(&call)) {
    Block(invoke->getNormalDest());
    Block(invoke->getUnwindDest());
  } else if (const auto* jump = dyn_cast<llvm::CallBrInst>(&call)) {
    Block(jump->getDefaultDest());
    Number(jump->getNumIndirectDests());
    for (const llvm::BasicBlock* target : jump->getIndirectDests()) Block(target);
  } else {
    Enum(cast<llvm::CallInst>(call).getTailCallKind());
  }
  Enum(call.getCallingConv());
  AttributeList(call.getAttributes());
}

void Encoder::DebugRecords(const llvm::Instruction& instruction) {
  const llvm::SaveAndRestore debug(in_debug_info_, true);
  const auto records = instruction.getDbgRecordRange();
  Number(std::distance(records.begin(), records.end()));
  for (const llvm::DbgRecord& record : records) {
    Metadata(record.getDebugLoc().getAsMDNode());
    const auto* variable = dyn_cast<llvm::DbgVariableRecord>(&record);
    Number(variable != nullptr);
    if (variable == nullptr) {
      Metadata(cast<llvm::DbgLabelRecord>(record).getLabel());
      continue;
    }
    Enum(variable->getType());
    Metadata(variable->getRawLocation());
    Metadata(variable->getRawVariable());
    Metadata(variable->getRawExpression());
    if (!variable->isDbgAssign()) continue;
    Metadata(variable->getRawAssignID());
    Metadata(variable->getRawAddress());
    Metadata(variable->getRawAddressExpression());
  }
}

void Encoder::Operand(const llvm::Value* value) {
  const auto tag = [this](OperandTag kind, uint64_t number) {
    Number(number << kOperandTagBits | static_cast<uint64_t>(kind));
  };
  if (const auto* constant = dyn_cast<llvm::Constant>(value)) {
    tag(OperandTag::kConstant, 0);
    Constant(constant);
  } else if (const auto* wrapper = dyn_cast<llvm::MetadataAsValue>(value)) {
    tag(OperandTag::kOther, static_cast<uint64_t>(OtherOperand::kMetadata));
    Metadata(wrapper->getMetadata());
  } else if (const auto* assembly = dyn_cast<llvm::InlineAsm>(value)) {
    tag(OperandTag::kOther, static_cast<uint64_t>(OtherOperand::kInlineAsm));
    Type(assembly->getFunctionType());
    String(part_.assembly.emplace_back(assembly->getAsmString()));
    String(assembly->getConstraintString());
    Number(assembly->hasSideEffects());
    Number(assembly->isAlignStack());
    Enum(assembly->getDialect());
    Number(assembly->canThrow());
  } else if (const auto local = locals_.find(value); local == locals_.end()) {
    Refuse("a label as an operand");
  } else if (local->second < locals_written_) {
    tag(OperandTag::kEarlier, locals_written_ - 1 - local->second);
  } else {
    tag(OperandTag::kLater, local->second);
    Type(value->getType());
  }
}

void Encoder::Operands(const llvm::Instruction& instruction) {
  Number(instruction.getNumOperands());
  for (const llvm::Value* operand : instruction.operand_values()) Operand(operand);
}

void Encoder::Scope(llvm::SyncScope::ID scope) {
  String(scope == llvm::SyncScope::System
             ? ""
             : module_.getContext().getSyncScopeName(scope).value_or(""));
}

}  // namespace kiln::ir_codec
