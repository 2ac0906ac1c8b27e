#include "server/passes/lower_strided_buffers.h"

#include <array>

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/Utils/Local.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/Support/AMDGPUAddrSpace.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "server/passes/lanes.h"

namespace kiln::passes {
namespace {

constexpr llvm::StringLiteral kSetIndex = "kiln.strided.set.index";

bool IsStrided(const llvm::Type* type) {
  return type->isPointerTy() &&
         type->getPointerAddressSpace() == llvm::AMDGPUAS::BUFFER_STRIDED_POINTER;
}

bool HoldsStrided(const llvm::Type* type) {
  return IsStrided(type) || llvm::any_of(type->subtypes(), HoldsStrided);
}

bool IsCallToSetIndex(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  return call != nullptr && call->getCalledOperand()->getName() == kSetIndex;
}

bool Involved(const llvm::Instruction& instruction) {
  return HoldsStrided(instruction.getType()) ||
         llvm::any_of(instruction.operands(),
                      [](const llvm::Value* operand) { return HoldsStrided(operand->getType()); });
}

// ---- What can be lowered

const char* FindObjectionToAccess(const llvm::Instruction& access) {
  llvm::Type* type = llvm::getLoadStoreType(&access);
  if (HoldsStrided(type)) return "a strided pointer cannot be kept in memory";
  if (access.isVolatile() || access.isAtomic()) {
    return "for a volatile or atomic access, call the struct.ptr.buffer intrinsics";
  }
  const bool is_address = type->isPtrOrPtrVectorTy() &&
                          !access.getDataLayout().isNonIntegralPointerType(type->getScalarType());
  if ((is_address && !type->isScalableTy()) || IsPlainData(type)) return nullptr;
  return "only numbers of whole bytes, ordinary pointers and vectors of them can be accessed";
}

// Why an instruction that involves a strided pointer cannot be lowered, or null if it can.
const char* FindObjection(const llvm::Instruction& instruction) {
  for (const llvm::Value* operand : instruction.operands()) {
    if (HoldsStrided(operand->getType()) &&
        !llvm::isa<llvm::Instruction, llvm::ConstantPointerNull, llvm::UndefValue>(operand)) {
      return "a strided pointer must be made in the same function, by a cast from address space 8";
    }
  }
  if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction)) {
    return FindObjectionToAccess(instruction);
  }
  if (IsCallToSetIndex(instruction)) {
    const auto& call = llvm::cast<llvm::CallInst>(instruction);
    const bool is_well_typed = IsStrided(call.getType()) && call.arg_size() == 2 &&
                               IsStrided(call.getArgOperand(0)->getType()) &&
                               call.getArgOperand(1)->getType()->isIntegerTy(32);
    const auto* callee = call.getCalledFunction();
    return is_well_typed && callee != nullptr && callee->isDeclaration()
               ? nullptr
               : "declare it as ptr addrspace(9) (ptr addrspace(9), i32), with no body";
  }
  if (const auto* cast = llvm::dyn_cast<llvm::AddrSpaceCastInst>(&instruction)) {
    return IsStrided(cast->getType()) &&
                   cast->getSrcAddressSpace() == llvm::AMDGPUAS::BUFFER_RESOURCE
               ? nullptr
               : "the only cast is from address space 8 to 9";
  }
  if (IsStrided(instruction.getType()) &&
      llvm::isa<llvm::GetElementPtrInst, llvm::SelectInst, llvm::PHINode, llvm::FreezeInst>(
          instruction)) {
    return nullptr;
  }
  return "use only load, store, getelementptr, select, phi and kiln.strided.set.index";
}

// Reports the first instruction that cannot be lowered, if there is one.
bool Refuse(llvm::Function& function) {
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    const char* objection = Involved(instruction) ? FindObjection(instruction) : nullptr;
    if (objection == nullptr) continue;
    std::string text;
    llvm::raw_string_ostream(text) << instruction;
    function.getContext().diagnose(llvm::DiagnosticInfoUnsupported(
        function,
        "unsupported use of a strided buffer pointer (address space 9) in '" +
            llvm::StringRef(text).trim() + "': " + objection,
        instruction.getDebugLoc()));
    return true;
  }
  return false;
}

// A host may go on to the back end after an error, and that would abort on what is left.
void Gut(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) block.dropAllReferences();
  while (!function.empty()) function.begin()->eraseFromParent();
  llvm::IRBuilder<>(llvm::BasicBlock::Create(function.getContext(), "", &function))
      .CreateUnreachable();
}

// ---- The lowering

enum Part { kResource, kIndex, kOffset };
using Parts = std::array<llvm::Value*, 3>;

class Lowering {
 public:
  explicit Lowering(const Context& context)
      : context_(context),
        layout_(context.function().getDataLayout()),
        builder_(context.function().getContext()),
        part_types_{builder_.getPtrTy(llvm::AMDGPUAS::BUFFER_RESOURCE), builder_.getInt32Ty(),
                    builder_.getInt32Ty()} {}

  void Run() {
    // In this order, only a phi can come before the definition of an operand.
    llvm::SmallVector<llvm::Instruction*> involved;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&context_.function())) {
      for (llvm::Instruction& instruction : *block) {
        if (Involved(instruction)) involved.push_back(&instruction);
      }
    }
    for (llvm::Instruction* instruction : involved) {
      builder_.SetInsertPoint(instruction);
      if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction)) {
        LowerAccess(*instruction);
      } else {
        parts_.insert({instruction, Split(*instruction)});
      }
    }
    for (llvm::Instruction* instruction : involved) {
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction)) CompletePhi(*phi);
    }
    for (llvm::Instruction* instruction : involved) instruction->dropAllReferences();
    for (llvm::Instruction* instruction : involved) instruction->eraseFromParent();
  }

 private:
  static Parts ForEachPart(llvm::function_ref<llvm::Value*(Part)> build) {
    return {build(kResource), build(kIndex), build(kOffset)};
  }

  Parts Of(llvm::Value* pointer) const {
    if (llvm::isa<llvm::Instruction>(pointer)) return parts_.at(pointer);
    return ForEachPart([&](Part part) { return llvm::Constant::getNullValue(part_types_[part]); });
  }

  Parts Split(llvm::Instruction& pointer) {
    llvm::Value* first = pointer.getOperand(0);
    if (llvm::isa<llvm::AddrSpaceCastInst>(pointer)) {
      return {first, builder_.getInt32(0), builder_.getInt32(0)};
    }
    if (llvm::isa<llvm::PHINode>(pointer)) {
      return ForEachPart([&](Part part) { return builder_.CreatePHI(part_types_[part], 2); });
    }
    if (llvm::isa<llvm::SelectInst>(pointer)) {
      // Three selects must agree where there was one.
      llvm::Value* condition = builder_.CreateFreeze(first);
      const Parts a = Of(pointer.getOperand(1)), b = Of(pointer.getOperand(2));
      return ForEachPart([&](Part part) {
        return a[part] == b[part] ? a[part] : builder_.CreateSelect(condition, a[part], b[part]);
      });
    }
    Parts parts = Of(first);
    if (llvm::isa<llvm::FreezeInst>(pointer)) {
      return ForEachPart([&](Part part) { return builder_.CreateFreeze(parts[part]); });
    }
    if (llvm::isa<llvm::GetElementPtrInst>(pointer)) {
      parts[kOffset] =
          builder_.CreateAdd(parts[kOffset], llvm::emitGEPOffset(&builder_, layout_, &pointer));
    } else {
      parts[kIndex] = pointer.getOperand(1);
    }
    return parts;
  }

  void CompletePhi(llvm::PHINode& phi) {
    for (const llvm::Use& incoming : phi.incoming_values()) {
      const Parts to = Of(&phi), from = Of(incoming);
      for (const Part part : {kResource, kIndex, kOffset}) {
        llvm::cast<llvm::PHINode>(to[part])->addIncoming(from[part],
                                                         phi.getIncomingBlock(incoming));
      }
    }
  }

  // The hardware moves 1, 2, 4, 8 or 16 bytes at once, and the last three need 4-byte alignment.
  void LowerAccess(llvm::Instruction& access) {
    context_.Passed("AccessLowered", access, "lowered to an indexed buffer access");
    llvm::Type* type = llvm::getLoadStoreType(&access);
    llvm::Type* data = type->isPtrOrPtrVectorTy() ? layout_.getIntPtrType(type) : type;
    const uint64_t size = layout_.getTypeStoreSize(type);
    const uint64_t width = llvm::MinAlign(llvm::getLoadStoreAlignment(&access).value(), size | 4);
    llvm::FixedVectorType* lanes = LanesOf(builder_.getIntNTy(width * 8), size, layout_);

    auto* store = llvm::dyn_cast<llvm::StoreInst>(&access);
    llvm::Value* value =
        store ? CastToLanes(builder_,
                            builder_.CreateBitOrPointerCast(store->getValueOperand(), data), lanes)
              : llvm::PoisonValue::get(lanes);
    for (unsigned first = 0, count = 0; first < lanes->getNumElements(); first += count) {
      count = width < 4 ? 1 : std::min(4U, llvm::bit_floor(lanes->getNumElements() - first));
      llvm::Type* piece = count == 1 ? lanes->getElementType()
                                     : llvm::FixedVectorType::get(lanes->getElementType(), count);
      if (store != nullptr) {
        Call(access, llvm::Intrinsic::amdgcn_struct_ptr_buffer_store, piece, first * width,
             count == 1 ? builder_.CreateExtractElement(value, first)
                        : builder_.CreateShuffleVector(
                              value, llvm::createSequentialMask(first, count, 0)));
        continue;
      }
      llvm::Value* loaded = Call(access, llvm::Intrinsic::amdgcn_struct_ptr_buffer_load, piece,
                                 first * width, nullptr);
      for (unsigned i = 0; i < count; ++i) {
        value = builder_.CreateInsertElement(
            value, count == 1 ? loaded : builder_.CreateExtractElement(loaded, i), first + i);
      }
    }
    if (store == nullptr) {
      access.replaceAllUsesWith(
          builder_.CreateBitOrPointerCast(builder_.CreateBitCast(value, data), type));
    }
  }

  llvm::Value* Call(llvm::Instruction& access, llvm::Intrinsic::ID intrinsic, llvm::Type* piece,
                    uint32_t byte, llvm::Value* stored) {
    const Parts parts = Of(llvm::getLoadStorePointerOperand(&access));
    llvm::SmallVector<llvm::Value*> arguments;
    if (stored != nullptr) arguments.push_back(stored);
    arguments.append(
        {parts[kResource], parts[kIndex],
         byte == 0 ? parts[kOffset] : builder_.CreateAdd(parts[kOffset], builder_.getInt32(byte)),
         /*scalar offset*/ builder_.getInt32(0), /*cache policy*/ builder_.getInt32(0)});
    llvm::CallInst* call = builder_.CreateIntrinsic(intrinsic, {piece}, arguments);
    call->copyMetadata(access, {llvm::LLVMContext::MD_alias_scope, llvm::LLVMContext::MD_noalias,
                                llvm::LLVMContext::MD_nontemporal});
    return call;
  }

  const Context& context_;
  const llvm::DataLayout& layout_;
  llvm::IRBuilder<> builder_;
  std::array<llvm::Type*, 3> part_types_;
  // A part is never a load that has been lowered: those are replaced before their users are split.
  llvm::DenseMap<llvm::Value*, Parts> parts_;
};

bool LowerStridedBuffers(const Context& context) {
  llvm::Function& function = context.function();
  if (llvm::none_of(llvm::instructions(function), Involved)) return false;

  llvm::EliminateUnreachableBlocks(function);
  // A front end keeps every variable in an alloca, strided pointers too.
  if (llvm::any_of(function.getEntryBlock(), [](const llvm::Instruction& instruction) {
        const auto* alloca = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
        return alloca != nullptr && HoldsStrided(alloca->getAllocatedType());
      })) {
    context.PromoteAllocas();
  }
  if (Refuse(function)) {
    Gut(function);
  } else {
    Lowering(context).Run();
  }
  return true;
}

}  // namespace

constinit const Transform kLowerStridedBuffers{
    .info = {"kiln-lower-strided-buffers",
             "Lowers strided buffer pointers (address space 9) to indexed buffer accesses",
             /*parameters=*/{},
             /*optimising=*/false},
    .is_default_for = &llvm::Triple::isAMDGCN,
    .run = LowerStridedBuffers,
};

}  // namespace kiln::passes
