// Builds a module from parts. format.h has the format.
//
// Parts come from another job's Encoder, so a malformed one is Kiln's fault and a fatal error.
#pragma once

#include <vector>

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/TrackingMDRef.h"
#include "server/worker/incremental/ir_codec/format.h"

namespace kiln::ir_codec {

class Decoder {
 public:
  // Gives an empty module what the prelude holds.
  Decoder(llvm::Module& module, llvm::StringRef prelude);

  const Common& common() const { return common_; }

  // Declare every global that a definition names before any is defined. The global has its stated
  // linkage, even one that only a definition may have. An alias that is not to be defined becomes
  // a function or a variable.
  llvm::GlobalValue& Declare(llvm::StringRef declaration, bool to_be_defined);
  void Define(llvm::GlobalValue& global, llvm::StringRef definition);

 private:
  void Start(llvm::StringRef part);
  void Finish();
  [[noreturn]] static void Malformed();
  // The object that the part's next number stands for, or else the one that `read` reads.
  template <typename T, typename Read>
  T Shared(std::vector<T>& table, Read read) {
    if (const uint64_t number = Number(); number != 0) return At(table, number - 1);
    const size_t index = table.size();
    table.emplace_back();
    const T object = read();
    return table[index] = object;
  }
  template <typename T>
  static T& At(std::vector<T>& table, uint64_t index) {
    if (index >= table.size()) Malformed();
    return table[index];
  }

  uint64_t Number() {
    uint64_t value = 0;
    for (unsigned shift = 0; !rest_.empty() && shift < 64; shift += 7) {
      const uint8_t byte = rest_.front();
      rest_ = rest_.drop_front();
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    Malformed();
  }
  template <typename E>
  E Enum() {
    return static_cast<E>(Number());
  }
  bool Flag() { return Number() != 0; }
  // A count, and then as many results of `read`.
  template <typename Read>
  auto List(Read read) {
    llvm::SmallVector<decltype(read()), 4> list;
    for (uint64_t count = Number(); count > 0; --count) list.push_back(read());
    return list;
  }
  llvm::StringRef String();
  llvm::APInt Integer();
  llvm::ConstantRange Range();
  llvm::MaybeAlign Alignment() { return llvm::decodeMaybeAlign(Number()); }

  // decode_values.cc
  llvm::Type* Type();
  llvm::Type* NewType();
  llvm::Attribute Attribute();
  llvm::AttributeSet AttributeSet();
  llvm::AttributeList AttributeList();
  llvm::Constant* Constant();
  llvm::Constant* NewConstant();
  llvm::Constant* Expression(llvm::Type* type, llvm::ArrayRef<llvm::Constant*> parts);

  // decoder.cc
  llvm::GlobalValue* Global();
  llvm::GlobalValue* Declaration(bool to_be_defined);
  void ObjectProperties(llvm::GlobalObject& object);

  // decode_metadata.cc
  llvm::SmallVector<std::pair<unsigned, llvm::MDNode*>, 4> Attachments();
  llvm::Metadata* Metadata();
  llvm::Metadata* NewMetadata();
  template <typename T>
  T* MetadataOf() {
    return cast_or_null<T>(Metadata());
  }

  // decode_debug.cc
  void CompileUnit();
  llvm::MDNode* DebugNode(uint64_t id, bool is_distinct);
  llvm::DISubprogram* Subprogram(bool is_definition);
  llvm::DIType* VariableType();
  void RetainedNodes();

  // decode_body.cc
  void Body(llvm::Function& function);
  void Instruction(llvm::BasicBlock& block);
  llvm::Instruction* Particulars(unsigned opcode);
  llvm::Instruction* FromOperands(unsigned opcode, llvm::ArrayRef<llvm::Value*> operands);
  llvm::Instruction* Call(unsigned opcode);
  void DebugRecords(llvm::Instruction& instruction);
  llvm::Value* Operand();
  llvm::BasicBlock* Block() { return At(blocks_, Number()); }
  llvm::SyncScope::ID Scope();

  llvm::Module& module_;
  llvm::LLVMContext& context_;
  Common common_;
  llvm::Attribute usual_features_;

  // For the part being read.
  llvm::StringRef rest_;
  std::vector<llvm::Type*> types_;
  std::vector<llvm::AttributeList> attribute_lists_;
  std::vector<llvm::Constant*> constants_;
  // A node that is still being read is null, or a temporary once a cycle has come back to it.
  std::vector<llvm::TrackingMDRef> metadata_;
  std::vector<llvm::DISubprogram*> subprograms_;
  std::vector<llvm::Value*> locals_;
  // Stand-ins for the values that were used before they were defined.
  llvm::DenseMap<uint64_t, llvm::Value*> later_locals_;
  std::vector<llvm::BasicBlock*> blocks_;
};

}  // namespace kiln::ir_codec
