// Links an AMDGPU object into a loadable code object, with LLD as a library.
#pragma once

#include "absl/status/status.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"
#include "server/worker/diagnostics/diagnostics.h"

namespace kiln {

// As `ld.lld --no-undefined -shared`. Opens no file, so it runs inside the job's sandbox. A lean
// one lacks the back end's local symbols for each function's counts of registers.
absl::Status LinkHsaco(llvm::StringRef object, bool is_lean, llvm::raw_ostream& output,
                       Diagnostics& diagnostics);

}  // namespace kiln
