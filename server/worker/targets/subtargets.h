// The processors and features that a module's functions name in their attributes.
//
// A function's "target-cpu" and "target-features" replace the target machine's outright. So a
// setting that differs from them would be ignored in silence, and has to be checked against each.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"

namespace llvm {
class Target;
}

namespace kiln {

class TargetInfo;

// What LLVM knows about one architecture.
class Architecture {
 public:
  // `triple` must be supported.
  explicit Architecture(const llvm::Triple& triple);

  const llvm::Triple& triple() const { return triple_; }
  const llvm::Target& target() const { return target_; }
  const TargetInfo& info() const { return info_; }
  std::vector<std::string> Features() const;
  // For a CPU that a request names.
  absl::Status CheckCpu(llvm::StringRef name) const;
  bool HasFeature(llvm::StringRef name) const;
  // The features that `cpu` and a comma-separated list come to, with all that they imply.
  std::unique_ptr<llvm::MCSubtargetInfo> Expand(llvm::StringRef cpu,
                                                llvm::StringRef features) const;

 private:
  llvm::Triple triple_;
  const llvm::Target& target_;
  const TargetInfo& info_;
  std::unique_ptr<llvm::MCSubtargetInfo> tables_;
};

// Whether an expanded feature set has `name`.
bool IsEnabled(const llvm::MCSubtargetInfo& expanded, llvm::StringRef name);

// One combination of attributes that occurs on the module's definitions.
struct Subtarget {
  // The first function that has it, for messages.
  llvm::StringRef function;
  // Empty if the function names none.
  llvm::StringRef cpu;
  bool has_features = false;
  // As written: "+name" or "-name".
  llvm::SmallVector<llvm::StringRef> features;
};

// Lists the module's subtargets, in order. Rejects an unknown processor or an unknown enabled
// feature. Removes unknown disabled ones: clang lists every extension that is off, and some have
// been renamed since.
absl::StatusOr<std::vector<Subtarget>> ReadSubtargets(llvm::Module& module,
                                                      const Architecture& architecture);

}  // namespace kiln
