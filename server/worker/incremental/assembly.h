// Which of a module's assembly can be compiled apart from the rest. One piece can leave the
// assembler in a state that the next one depends on, as with a macro, an option or a section.
#pragma once

#include "absl/status/status.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Module.h"

namespace kiln::incremental {

class AssemblyChecker {
 public:
  explicit AssemblyChecker(const llvm::Module& module) : module_(module) {}

  // Each fails with Uncuttable.
  absl::Status CheckFileScope(llvm::StringRef text) { return Check(text, /*is_inline=*/false); }
  absl::Status CheckInline(llvm::StringRef text) { return Check(text, /*is_inline=*/true); }

  // Those that the checked text switches to.
  const llvm::StringSet<>& sections() const { return sections_; }
  // The symbols that it makes global.
  const llvm::StringSet<>& exported() const { return exported_; }

 private:
  absl::Status Check(llvm::StringRef text, bool is_inline);
  absl::Status AddSection(llvm::StringRef operands);
  bool IsSelfContained(llvm::StringRef directive, llvm::StringRef operands) const;

  const llvm::Module& module_;
  llvm::StringSet<> sections_, exported_;
  llvm::DenseSet<const char*> checked_;
};

}  // namespace kiln::incremental
