#include "server/worker/targets/triple.h"

#include "server/worker/targets/target_info.h"

namespace kiln {

NamedTriple ReadTriple(llvm::StringRef text) {
  for (const TargetInfo* info : TargetInfo::All()) {
    if (std::optional<NamedTriple> named = info->ReadOtherSpelling(text)) return *named;
  }
  return {.triple = llvm::Triple(llvm::Triple::normalize(text)), .gpu = ""};
}

bool IsSupported(const llvm::Triple& triple) {
  // A C library with no operating system is a misspelling, which would compile for bare metal.
  if (triple.isOSDarwin() ||
      (triple.isOSUnknown() && (triple.isGNUEnvironment() || triple.isMusl())))
    return false;
  return triple.isOSBinFormatELF() && TargetInfo::Find(triple) != nullptr;
}

bool AreCompatible(const llvm::Triple& a, const llvm::Triple& b) {
  const auto match = [](auto first, auto second, auto unknown) {
    return first == second || first == unknown || second == unknown;
  };
  // "-elf" does not leave the operating system out: it says that there is none.
  if ((a.str().ends_with("-elf") || b.str().ends_with("-elf")) && a.getOS() != b.getOS())
    return false;
  return a.getArch() == b.getArch() && match(a.getOS(), b.getOS(), llvm::Triple::UnknownOS) &&
         match(a.getEnvironment(), b.getEnvironment(), llvm::Triple::UnknownEnvironment);
}

}  // namespace kiln
