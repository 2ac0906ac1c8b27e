// Reads one job of the driver's plan, and splits it into a front-end command and a request.
#pragma once

#include <variant>

#include "client/driver/user_command.h"
#include "kiln/v1/request.pb.h"

namespace kiln::cc {

struct SplitJob {
  // Prints the module, as unoptimised text. Bitcode would be quicker, but clang cannot write it
  // for file-scope assembly that needs an extension.
  Command front_end;
  // The whole request, except for the module.
  v1::CompileRequest request;
  std::string source;
  std::string object;
  // Empty if there is none.
  std::string dwo;
  // -w
  bool ignores_warnings = false;
};

// Whether the front end gets the job's -mllvm options too. Only the server checks them.
enum class LlvmOptions { kForBoth, kForRequestAlone };

// A Local that does not compile for our targets is an ordinary job: a link, or another target's.
std::variant<SplitJob, Local> Split(const Command& job,
                                    LlvmOptions llvm_options = LlvmOptions::kForBoth);

}  // namespace kiln::cc
