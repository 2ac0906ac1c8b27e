// kilnd's configuration file, whose names are those of its flags.
//
//   <file>  ::= lines of <name> "=" <value> [<comment>], blank lines, and comments
//   <value> ::= any text in single or double quotes, without escapes | text without "#"
//
// That is the flat part of TOML. CLI11's own reader would cut a quoted value at a "#".
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

struct Setting {
  std::string name;
  std::string value;
  // "FILE:LINE", for messages.
  std::string place;
};

absl::StatusOr<std::vector<Setting>> ReadConfigFile(const std::filesystem::path& file);

}  // namespace kiln
