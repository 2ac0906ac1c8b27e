// One unit as a module, in which each member has the linkage that its role calls for.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "llvm/IR/ValueHandle.h"
#include "server/worker/incremental/ir_codec/decoder.h"
#include "server/worker/incremental/units.pb.h"

namespace kiln::incremental {

class UnitModule {
 public:
  // Defines every member but the imported functions.
  UnitModule(llvm::LLVMContext& context, llvm::StringRef prelude, const Recipe& recipe,
             llvm::ArrayRef<llvm::StringRef> parts);

  llvm::Module& module() { return module_; }

  void ImportFunctions();
  // After inlining. Shared copies are then left to the unit's own calls.
  static void ForgetOtherUsers(llvm::Module& module);
  // Writes the owned functions back as parts.
  absl::Status EncodeSimplified(UnitResult& result);
  void ListSurvivors(UnitResult& result) const;
  static void ListReferences(llvm::StringRef object, UnitResult& result);
  void PrepareForBackEnd();

 private:
  struct Member {
    Recipe::Role role;
    // Null once a pass has deleted it.
    llvm::WeakVH value;
    llvm::GlobalValue::LinkageTypes stated_linkage;
    llvm::StringRef definition;

    llvm::GlobalValue* global() const { return cast_or_null<llvm::GlobalValue>(value); }
  };

  void Define(const Member& member);
  void ListUsed();
  void ListDebugVariables();

  llvm::Module module_;
  ir_codec::Decoder decoder_;
  std::vector<Member> members_;
};

}  // namespace kiln::incremental
