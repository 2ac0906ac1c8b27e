// clang gives the job's attributes to each of a device library's thousands of functions, which
// takes a fifth of the time for a small kernel. They have few different sets among them, so each
// answer is remembered here. The linker sends clang's calls to Merge.

#include <map>

#include "clang/Basic/CodeGenOptions.h"
#include "clang/Basic/LangOptions.h"
#include "clang/Basic/TargetOptions.h"
#include "llvm/IR/Function.h"

static_assert(LLVM_VERSION_MAJOR == 22, "see what else of a function this clang's answer needs");

namespace kiln::frontend {

using Merger = void(llvm::Function&, const clang::CodeGenOptions&, const clang::LangOptions&,
                    const clang::TargetOptions&, bool);
Merger MergeWithClang asm("__real_" KILN_MERGE_ATTRIBUTES);
Merger Merge asm("__wrap_" KILN_MERGE_ATTRIBUTES);

// A process runs one job, so the options are always the same.
void Merge(llvm::Function& function, const clang::CodeGenOptions& code,
           const clang::LangOptions& language, const clang::TargetOptions& target,
           bool will_internalize) {
  static std::map<std::tuple<void*, bool, bool>, llvm::AttributeList> answers;
  const auto [answer, is_new] = answers.try_emplace(
      {function.getAttributes().getRawPointer(), function.isInterposable(), will_internalize});
  if (is_new) {
    MergeWithClang(function, code, language, target, will_internalize);
    answer->second = function.getAttributes();
  }
  function.setAttributes(answer->second);
}

}  // namespace kiln::frontend
