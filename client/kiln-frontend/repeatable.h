// Tells the observer what it cannot see for itself: what other programs read for a command, and
// where the working folder reaches a result.
#pragma once

#include "client/kiln-frontend/plan.h"

namespace kiln::frontend {

// Whether its result follows from its flags and from what is observed.
bool IsRepeatable(const Job& job);

// Before the jobs run. `mapped_folder` is as in Start.
void NotePlan(Plan& plan, llvm::ArrayRef<Job> jobs, const std::string& mapped_folder);

// After each job, be it the front end's or another program's.
void NoteEndOf(Plan& plan, const clang::driver::Command& command);

}  // namespace kiln::frontend
