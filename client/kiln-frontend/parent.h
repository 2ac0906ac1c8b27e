// Speaks to the program that started the front end. Any of the front end's forks may use it.
#pragma once

#include "client/driver/front_end.pb.h"
#include "client/support/local.h"

namespace kiln::frontend {

// Call it first. The process ends when its parent does.
cc::Start MeetParent(int control);

// For a process that takes on another's job.
int ControlSocket();
void SetControlSocket(int control);

// Waits for the answer. Abandons the process if there is none.
cc::Answer Tell(const cc::Event& event);

// All of a file in memory that stands in for a standard stream. Abandons the process on failure.
std::string Printed(int file);

// Says that a job is about to be finished here. The parent may forbid that, by ending the process.
void TellLocal(const Local& local);

// Leaves the whole command to the real compiler.
[[noreturn]] void StepAside(const Local& local);

// Ends the process, without its temporary files and unfinished outputs.
[[noreturn]] void Abandon();

// Ends the process, after a command that has run to its end.
[[noreturn]] void Finish(int exit_status);

}  // namespace kiln::frontend
