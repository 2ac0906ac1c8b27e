// Records all that clang asks of the system, and each file that it writes.
//
// The linker sends the program's calls of the C library here, so it does not matter which part of
// clang or LLVM asks, or whether it goes through a virtual file system. CMakeLists.txt lists the
// calls. For one thread at a time, as clang uses it.
#pragma once

#include <string>
#include <vector>

#include "client/driver/front_end.pb.h"

namespace kiln::frontend {

// From here on, clang also takes the parent's terminal for its own.
void StartObserving(const cc::Start& start);

// These three are for snapshots, with which all is observed even if the parent wants none of it.
// This process has taken on another's job, and that one's variables.
void ObserveFor(int error_stream, int output_stream,
                const google::protobuf::RepeatedPtrField<std::string>& earlier_outputs);
const cc::Observations& Observed();
std::vector<std::string> EarlierOutputs();

// Sends the parent what has been observed, if it wants that, and starts afresh.
void SendObservations();
// For a fork, whose parent will send these.
void ForgetObservations();

// The same conditions may give another result.
void NoteUnrepeatable();
void NoteDependenceOnFolder();
void NoteDependenceOnTimes();
// What another program does for the command.
void NoteProgram(const std::string& path);
void NoteVariable(const char* name);
// An output of a job that has ended. Later jobs may read it, which is no condition.
void NoteOutput(const std::string& path, bool in_place);

// While one of these lives, nothing is recorded.
class Unobserved {
 public:
  Unobserved();
  Unobserved(const Unobserved&) = delete;
  Unobserved& operator=(const Unobserved&) = delete;
  ~Unobserved();

 private:
  const bool was_on_;
  const int error_;
};

}  // namespace kiln::frontend
