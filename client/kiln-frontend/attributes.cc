// Remembers the answers to two questions that clang asks for each function, and works out afresh
// each time. A process runs one job, so the options that they depend on are always the same.
//
// The linker sends clang's calls to each `__wrap_` name here.

#include <map>

#include "clang/AST/Attr.h"
#include "clang/AST/GlobalDecl.h"
#include "clang/Basic/CodeGenOptions.h"
#include "clang/Basic/TargetOptions.h"
#include "llvm/IR/Function.h"

static_assert(LLVM_VERSION_MAJOR == 22, "see what else of a function this clang's answers need");

namespace kiln::frontend {

using Merger = void(llvm::Function&, const clang::CodeGenOptions&, const clang::LangOptions&,
                    const clang::TargetOptions&, bool);
Merger MergeWithClang asm("__real_" KILN_MERGE_ATTRIBUTES);
Merger Merge asm("__wrap_" KILN_MERGE_ATTRIBUTES);

// Gives the job's attributes to each of a device library's thousands of functions, which have few
// different sets among them. That is a fifth of the time for a small kernel.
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

// A member of CodeGenModule, whose header is not installed.
using TargetAdder = bool(void* generator, clang::GlobalDecl, llvm::AttrBuilder&, bool);
TargetAdder AddTargetWithClang asm("__real_" KILN_ADD_TARGET);
TargetAdder AddTarget asm("__wrap_" KILN_ADD_TARGET);

// Copies, sorts and joins the target's features, of which RISC-V has hundreds. That is an eighth of
// the front end's time for C++.
bool AddTarget(void* generator, clang::GlobalDecl global, llvm::AttrBuilder& attributes,
               bool adds_features) {
  const auto* function = llvm::dyn_cast_or_null<clang::FunctionDecl>(global.getDecl());
  if (function != nullptr &&
      llvm::any_of(function->getMostRecentDecl()->attrs(),
                   llvm::IsaPred<clang::TargetAttr, clang::TargetVersionAttr,
                                 clang::TargetClonesAttr, clang::CPUSpecificAttr>))
    return AddTargetWithClang(generator, global, attributes, adds_features);

  // A precompiled header in an object has a generator and a context of its own.
  static std::map<std::pair<void*, bool>, std::vector<llvm::Attribute>> answers;
  const auto [answer, is_new] = answers.try_emplace({generator, adds_features});
  if (is_new) {
    const std::vector<llvm::Attribute> before = attributes.attrs();
    attributes.clear();
    AddTargetWithClang(generator, global, attributes, adds_features);
    answer->second = attributes.attrs();
    for (const llvm::Attribute attribute : before) attributes.addAttribute(attribute);
  }
  for (const llvm::Attribute attribute : answer->second) attributes.addAttribute(attribute);
  return !answer->second.empty();
}

}  // namespace kiln::frontend
