// ccache stores what its compiler wrote under a key that knows nothing of Kiln's variables. So an
// object that is not clang's must not be written while ccache is watching.
//
// When a compiler succeeds and writes no object, ccache stores nothing, and replaces itself with
// the same command. kiln-cc then runs again, with no ccache above it.
#pragma once

#include "client/support/subprocess.h"

namespace kiln::cc {

// Whether the command's object would differ from clang's, and ccache would store it.
bool WouldMisleadCcache();

// Removes what an earlier compile left, which ccache would take for this one's object.
absl::Status StepAsideFromCcache(const Command& command);

}  // namespace kiln::cc
