// Makes commands that are safe to run out of a compile_commands.json that a stranger wrote.
//
// While it plans, clang's driver deletes files and runs programs if a flag tells it to. So it gets
// only flags of known families. Each word must be harmless as a flag, even where it seems to be a
// value, so it does not matter if clang pairs the words differently. kiln-frontend then keeps
// the job from writing or loading anything. clang may still read any file that the user can.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/kiln-lsp/compile_commands.h"

namespace kiln::lsp {

// The first of its words that is no launcher.
Command::const_iterator FindCompiler(const CompileCommand& entry);

// The entry's command for `clang`, with positions in the IR. UNIMPLEMENTED, with
// the reason, if it has a word that is not known to be safe.
absl::StatusOr<Command> SafeDriverCommand(const CompileCommand& entry, const std::string& clang);

}  // namespace kiln::lsp
