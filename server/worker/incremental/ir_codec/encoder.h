// Writes a module's globals as parts. format.h has the format.
//
// What the format cannot hold is never dropped: the encoder goes on, and Check then fails with
// UNIMPLEMENTED. Only the order of uses, and the names of types and of values other than a kernel's
// arguments, are left out. Of debug information, a part has the outline.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "server/worker/incremental/ir_codec/format.h"
#include "server/worker/incremental/ir_codec/outline.h"

namespace kiln::ir_codec {

// How a definition uses a global. Each promises more from inlining than the one before.
enum class Usage : uint8_t { kAddress, kCall, kCallWithConstant, kForcedCall };

struct Definition {
  struct Reference {
    const llvm::GlobalValue* global;
    Usage usage = Usage::kAddress;
  };
  std::string bytes;
  // Each once, in order of first use, without intrinsics.
  std::vector<Reference> references;
  bool calls_indirectly = false;
  std::vector<llvm::StringRef> assembly;
};

bool IsLabelTable(const llvm::GlobalValue& global);

// For a module that has no prelude yet.
Common FindCommon(const llvm::Module& module);

class Encoder {
 public:
  // `has_part` says whether whoever decodes a definition will have this global's declaration.
  using HasPart = std::function<bool(const llvm::GlobalValue&)>;
  // Without an outline to fill, the module's debug information is one already.
  Encoder(const llvm::Module& module, const Common& common, HasPart has_part,
          Outline* outline = nullptr);

  std::string EncodePrelude();
  std::string EncodeDeclaration(const llvm::GlobalValue& global);
  Definition EncodeDefinition(const llvm::GlobalValue& global);

  absl::Status Check() const;

 private:
  template <typename T>
  using Table = llvm::DenseMap<const T*, uint32_t>;

  void Start(const llvm::GlobalValue* subject);
  void Refuse(const llvm::Twine& what);
  // Writes its number if it has one. If not, gives it one, and the caller writes it out.
  template <typename T>
  bool IsNew(Table<T>& table, const T* object) {
    const auto [entry, is_new] = table.try_emplace(object, table.size() + 1);
    Number(is_new ? 0 : entry->second);
    return is_new;
  }

  void Number(uint64_t value) {
    for (; value >= 0x80; value >>= 7) part_.bytes.push_back(static_cast<char>(value | 0x80));
    part_.bytes.push_back(static_cast<char>(value));
  }
  template <typename E>
  void Enum(E value) {
    Number(static_cast<uint64_t>(value));
  }
  void String(llvm::StringRef text);
  void Integer(const llvm::APInt& value);
  void Range(const llvm::ConstantRange& range);
  void Alignment(llvm::MaybeAlign alignment) { Number(llvm::encode(alignment)); }

  // encode_values.cc
  void Type(const llvm::Type* type);
  void Attribute(llvm::Attribute attribute);
  void AttributeSet(llvm::AttributeSet attributes);
  void AttributeList(llvm::AttributeList attributes);
  void Constant(const llvm::Constant* constant);
  void Expression(const llvm::ConstantExpr& expression);

  // encoder.cc
  void Global(const llvm::GlobalValue& global);
  void Declaration(const llvm::GlobalValue& global);

  // encode_metadata.cc
  using AttachmentList = llvm::SmallVector<std::pair<unsigned, llvm::MDNode*>>;
  void Attachments(const AttachmentList& attachments);
  void Metadata(const llvm::Metadata* metadata);
  void Node(const llvm::MDNode& node);

  // encode_debug.cc
  void CompileUnit();
  void DebugNode(const llvm::MDNode& node);
  void RetainedNodes();
  void Key(const llvm::DINode& node, llvm::StringRef name);
  void Line(const llvm::DILocalScope& scope, unsigned line);
  void Local(const llvm::DILocalScope& scope, const llvm::DINode& local, unsigned line);
  void VariableType(const llvm::DIVariable* variable);

  // encode_body.cc
  void Body(const llvm::Function& function);
  void Instruction(const llvm::Instruction& instruction);
  void Particulars(const llvm::Instruction& instruction);
  void Call(const llvm::CallBase& call);
  void DebugRecords(const llvm::Instruction& instruction);
  void Operand(const llvm::Value* value);
  void Operands(const llvm::Instruction& instruction);
  void Block(const llvm::BasicBlock* block) { Number(blocks_[block->getNumber()]); }
  void Scope(llvm::SyncScope::ID scope);

  const llvm::Module& module_;
  const Common& common_;
  const HasPart has_part_;
  Outline* const outline_;
  const unsigned cookie_kind_;
  llvm::Attribute usual_features_;
  llvm::SmallVector<llvm::StringRef> metadata_kinds_;
  std::string refusal_;

  // For the part being written.
  const llvm::GlobalValue* subject_ = nullptr;
  Definition part_;
  std::vector<const llvm::DISubprogram*> subprograms_;
  Table<llvm::Type> types_;
  Table<void> attribute_lists_;
  Table<llvm::Constant> constants_;
  Table<llvm::Metadata> metadata_;
  Table<llvm::GlobalValue> references_;
  Table<llvm::Value> locals_;
  std::vector<uint32_t> blocks_;
  uint32_t locals_written_ = 0;
  bool in_alias_tag_ = false;
  bool in_debug_info_ = false;
};

}  // namespace kiln::ir_codec
