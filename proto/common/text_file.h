// Reads the small text files that people write by hand, such as settings and tokens, however their
// editor saved them. No error quotes a file's contents, which may be secret.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

// Without a byte-order mark. Every failure is INVALID_ARGUMENT.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path);

struct Line {
  // From 1.
  int number = 0;
  // Without the space around it.
  std::string text;
};

// The lines that are neither blank nor begin with '#'.
std::vector<Line> ContentLines(const std::string& text);

// Whether the text is printable ASCII without spaces, as a token in a header must be.
bool IsAsciiWord(const std::string& text);

}  // namespace kiln
