#include "server/worker/incremental/stable_names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace kiln::incremental {
namespace {

using Constants = llvm::SmallPtrSet<const llvm::GlobalValue*, 16>;

bool IsOnlyItsContents(const llvm::GlobalVariable& variable) {
  return variable.hasPrivateLinkage() && variable.isConstant() && variable.hasGlobalUnnamedAddr() &&
         variable.hasDefinitiveInitializer() && !variable.hasSection() && !variable.hasComdat() &&
         !variable.isThreadLocal() && !ir_codec::IsLabelTable(variable);
}

// LLVM takes any function with a library's name for the library's, unless it sees that it is local.
void HideFromLibrary(llvm::Function& function, const llvm::TargetLibraryInfoImpl& library) {
  if (llvm::LibFunc known; library.getLibFunc(function.getName(), known))
    function.setName(function.getName() + kNumberedMark + "0");
}

void Renumber(llvm::GlobalValue& global, llvm::StringMap<int>& counts) {
  const auto [stem, suffix] = global.getName().rsplit('.');
  const bool is_numbered = !suffix.empty() && llvm::all_of(suffix, llvm::isDigit);
  if (global.hasName() && !is_numbered) return;
  // A comdat goes by its leader's name.
  if (global.hasComdat() && global.getComdat()->getName() == global.getName()) return;
  global.setName(stem.str() + kNumberedMark + std::to_string(counts[stem]++));
}

// `waiting` is those that have no such name yet.
void NameByContents(llvm::GlobalVariable& variable, ir_codec::Encoder& encoder,
                    Constants& waiting) {
  if (!waiting.erase(&variable)) return;
  // A string literal's debug information has its line, which must not reach its name.
  variable.eraseMetadata(llvm::LLVMContext::MD_dbg);
  ir_codec::Definition definition = encoder.EncodeDefinition(variable);
  for (const auto& reference : definition.references) {
    if (waiting.contains(reference.global)) {
      NameByContents(*cast<llvm::GlobalVariable>(const_cast<llvm::GlobalValue*>(reference.global)),
                     encoder, waiting);
    }
  }
  if (!definition.references.empty()) definition = encoder.EncodeDefinition(variable);

  const std::string old_name = variable.getName().str();
  variable.setName("");
  // Not a defence: a unit's key covers the contents too, and a name is shared only in one module.
  const llvm::XXH128_hash_t hash = llvm::xxh3_128bits(
      llvm::arrayRefFromStringRef(encoder.EncodeDeclaration(variable) + definition.bytes));
  const std::string name = "kiln." + llvm::utohexstr(hash.high64) + llvm::utohexstr(hash.low64);
  llvm::GlobalVariable* equal = variable.getParent()->getNamedGlobal(name);
  if (equal != nullptr && equal->getInitializer() == variable.getInitializer()) {
    variable.replaceAllUsesWith(equal);
    variable.setName(old_name);
  } else {
    variable.setName(name);
  }
}

}  // namespace

void GiveStableNames(llvm::Module& module, ir_codec::Encoder& encoder,
                     const llvm::TargetLibraryInfoImpl& library,
                     llvm::function_ref<bool(const llvm::GlobalValue&)> is_listed) {
  Constants constants;
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (IsOnlyItsContents(variable) && !is_listed(variable)) constants.insert(&variable);
  }
  llvm::StringMap<int> counts;
  for (llvm::GlobalValue& global : module.global_values()) {
    if (global.hasLocalLinkage() && !constants.contains(&global)) Renumber(global, counts);
  }
  for (llvm::Function& function : module) {
    if (function.hasLocalLinkage()) HideFromLibrary(function, library);
  }
  for (llvm::GlobalVariable& variable : module.globals())
    NameByContents(variable, encoder, constants);
}

}  // namespace kiln::incremental
