#include "server/worker/compile/lean.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

using llvm::GlobalValue;

llvm::StringSet<> WordsOfAssembly(const llvm::Module& module) {
  llvm::StringSet<> words;
  const auto add = [&](llvm::StringRef text) {
    llvm::SmallVector<llvm::StringRef> found;
    llvm::SplitString(text, found, " \t\r\n\"#%&()*+,-/:;<=>@[]^|~");
    words.insert_range(found);
  };
  add(module.getModuleInlineAsm());
  llvm::DenseSet<const llvm::InlineAsm*> seen;
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* call = dyn_cast<llvm::CallBase>(&instruction);
      const auto* assembly = call ? dyn_cast<llvm::InlineAsm>(call->getCalledOperand()) : nullptr;
      if (assembly != nullptr && seen.insert(assembly).second) add(assembly->getAsmString());
    }
  }
  return words;
}

}  // namespace

bool IsLean(const v1::CompileRequest& job) {
  return job.emit() == v1::Output::HSACO && !job.pipeline().stock();
}

llvm::DenseSet<const llvm::GlobalObject*> FindUnseen(const llvm::Module& module) {
  const TargetInfo& info = TargetInfo::Of(module.getTargetTriple());
  const llvm::StringSet<> in_assembly = WordsOfAssembly(module);
  llvm::DenseSet<const llvm::GlobalObject*> unseen;
  for (const llvm::GlobalObject& object : module.global_objects()) {
    // A program can walk through a named section.
    if (!object.isDeclarationForLinker() && !object.hasLocalLinkage() && !object.hasSection() &&
        !object.hasAppendingLinkage() && !info.IsSeenByRuntime(object) &&
        !in_assembly.contains(GlobalValue::dropLLVMManglingEscape(object.getName()))) {
      unseen.insert(&object);
    }
  }
  return unseen;
}

void DropUnseen(llvm::Module& module) {
  const auto unseen = FindUnseen(module);
  if (unseen.empty()) return;
  std::vector<std::pair<llvm::WeakVH, GlobalValue::LinkageTypes>> linkages;
  for (llvm::GlobalObject& object : module.global_objects()) {
    if (!unseen.contains(&object)) continue;
    linkages.emplace_back(&object, object.getLinkage());
    object.setLinkage(GlobalValue::LinkOnceAnyLinkage);
    object.setVisibility(GlobalValue::HiddenVisibility);
  }
  llvm::ModuleAnalysisManager analyses;
  llvm::GlobalDCEPass().run(module, analyses);
  // The back end would give a local function another way to save registers.
  for (const auto& [survivor, linkage] : linkages) {
    if (survivor) cast<GlobalValue>(survivor)->setLinkage(linkage);
  }
}

}  // namespace kiln
