// Reads target triples, in LLVM 22's spelling and in that of later versions.
#pragma once

#include <string>

#include "llvm/TargetParser/Triple.h"

namespace kiln {

struct NamedTriple {
  llvm::Triple triple;
  // Later LLVMs put the GPU in the triple: amdgpu10.30-amd-amdhsa is gfx1030. Otherwise empty.
  std::string gpu;
};

NamedTriple ReadTriple(llvm::StringRef text);

bool IsSupported(const llvm::Triple& triple);

// Whether code built for one can be compiled for the other. Vendors do not matter, and a part
// that either leaves out matches anything.
bool AreCompatible(const llvm::Triple& a, const llvm::Triple& b);

}  // namespace kiln
