// `kiln compile` and `kiln replay`: send requests, write their outputs, and tell the user.
#pragma once

#include <string>
#include <vector>

#include "client/support/exit_status.h"
#include "kiln/client.h"

namespace kiln {

// The flags that say where results go and what to show.
struct ResultFlags {
  // With several inputs, each of these paths is a folder. Empty is none, or for `output`, a name
  // made from the input's.
  std::string output;
  std::string remarks_yaml;
  std::string split_dwarf;
  std::string reproducer;
  bool json = false;
  bool statistics = false;
  bool print_remarks = false;
  std::chrono::milliseconds timeout = CallOptions().timeout;
};

struct CompileFlags {
  std::vector<std::string> inputs;
  std::vector<std::string> libraries;
  // All of each request but its inputs.
  v1::CompileRequest settings;
  ResultFlags results;
  // Zero is as many as the server has workers.
  uint32_t jobs = 0;
};

ExitStatus RunCompile(const Client& client, const CompileFlags& flags);
ExitStatus RunReplay(const Client& client, const std::string& reproducer, ResultFlags flags);

}  // namespace kiln
