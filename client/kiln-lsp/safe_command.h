// Makes commands that are safe to run out of a compile_commands.json that a stranger wrote.
//
// Even with -###, clang's driver deletes files and runs programs if a flag tells it to. So it gets
// only flags of known families. Each word must be harmless as a flag, even where it seems to be a
// value, so it does not matter if clang pairs the words differently. The driver's jobs are then
// checked as kiln-cc checks them. clang may still read any file that the user can.
#pragma once

#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "client/driver/cc1_job.h"
#include "client/kiln-lsp/compile_commands.h"

namespace kiln::lsp {

// The entry's command for `clang`, with positions in the IR and plain messages. UNIMPLEMENTED, with
// the reason, if it has a word that is not known to be safe.
absl::StatusOr<Command> SafeDriverCommand(const CompileCommand& entry, const std::string& clang);

// Splits one of the driver's jobs. Its front end is `clang` on `source`, and writes no file.
std::variant<cc::SplitJob, Local> SafeSplit(const Command& job, const std::string& clang,
                                            const std::string& source);

}  // namespace kiln::lsp
