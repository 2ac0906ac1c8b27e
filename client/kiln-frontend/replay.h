// Says again what LLVM said on the service. Each entry becomes the diagnostic that it was, so that
// clang's own handler places it, applies pragmas and -Werror, and saves it if it is a remark.
#pragma once

#include "kiln/v1/response.pb.h"
#include "llvm/IR/Module.h"

namespace kiln::frontend {

// `module` is the one that was sent, and its context has clang's handler.
void Replay(const v1::Transcript& transcript, const llvm::Module& module);

}  // namespace kiln::frontend
