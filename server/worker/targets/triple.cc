#include "server/worker/targets/triple.h"

namespace kiln {
namespace {

// "10.30" is one GPU. "10.3" and "11" are families, which LLVM 22 calls generic processors.
std::string GpuOfVersion(llvm::StringRef version) {
  if (version.empty()) return "";
  const auto [major, rest] = version.split('.');
  if (rest.size() > 1) return ("gfx" + major + rest).str();
  return ("gfx" + major + (rest.empty() ? "" : "-") + rest + "-generic").str();
}

}  // namespace

NamedTriple ReadTriple(llvm::StringRef text) {
  auto [architecture, rest] = text.split('-');
  if (!architecture.consume_front("amdgpu")) {
    return {.triple = llvm::Triple(llvm::Triple::normalize(text)), .gpu = ""};
  }
  return {.triple = llvm::Triple(llvm::Triple::normalize(("amdgcn-" + rest).str())),
          .gpu = GpuOfVersion(architecture)};
}

bool IsSupported(const llvm::Triple& triple) {
  // A C library with no operating system is a misspelling, which would compile for bare metal.
  if (triple.isOSDarwin() ||
      (triple.isOSUnknown() && (triple.isGNUEnvironment() || triple.isMusl())))
    return false;
  return triple.isOSBinFormatELF() &&
         (triple.getArch() == llvm::Triple::riscv32 || triple.getArch() == llvm::Triple::riscv64 ||
          triple.isAMDGCN());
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
