// Turns one file's unsaved text into a request or into errors, for kiln-lsp.
//
// The command comes from a stranger's compile_commands.json. kiln-lsp has made it safe for the
// driver. The kernel then keeps the job from changing any file, whatever its flags are.
#pragma once

#include "client/driver/front_end.pb.h"
#include "client/kiln-frontend/plan.h"

namespace kiln::frontend {

// Sends one Compile or Errors event, or steps aside.
void RunForEditor(const cc::Start& start, Words words);

}  // namespace kiln::frontend
