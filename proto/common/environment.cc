#include "proto/common/environment.h"

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace kiln {

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<bool> ParseSwitch(const std::string& word) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(word));
  if (lower == "1" || lower == "true" || lower == "yes" || lower == "on") return true;
  if (lower == "0" || lower == "false" || lower == "no" || lower == "off" || lower.empty())
    return false;
  return std::nullopt;
}

absl::StatusOr<bool> ReadSwitch(const char* name) {
  const std::string word = Environment(name);
  if (const std::optional<bool> is_on = ParseSwitch(word)) return *is_on;
  return absl::InvalidArgumentError(absl::StrCat(name, " is '", word, "'; set it to 1 or 0"));
}

absl::StatusOr<std::string> ExpandHome(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::string home = Environment("HOME");
  if ((path == "~" || path.starts_with("~/")) && home.starts_with('/'))
    return home + path.substr(1);
  return absl::InvalidArgumentError("cannot tell whose home the ~ is; write the whole path");
}

}  // namespace kiln
