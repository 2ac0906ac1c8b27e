// LLVM's command-line options. They are global to the process, which is one more reason for a
// process to run one job.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "kiln/v1/request.pb.h"
#include "llvm/ADT/StringRef.h"

namespace kiln {

// The options that a request may set. None of them reads or writes a file, prints, or is read only
// once in a process and so would already have been read by the warm parent.
std::vector<std::string> AllowedLlvmOptions();

absl::Status ApplyLlvmOptions(const v1::CodegenOptions& options);

// The value of an allowed option that is on or off.
bool IsLlvmOptionOn(llvm::StringRef name);

// Sets an option for Kiln's own purposes. It must exist.
void SetLlvmOption(llvm::StringRef name, llvm::StringRef value);
// Gives it its default again.
void ResetLlvmOption(llvm::StringRef name);

}  // namespace kiln
