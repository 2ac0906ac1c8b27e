#include "proto/common/text_file.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "proto/common/file_io.h"
#include "proto/common/text.h"

namespace kiln {

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path) {
  constexpr size_t kMaxBytes = 4 << 20;
  const absl::StatusOr<std::string> bytes = ReadWholeFile(path, kMaxBytes);
  if (!bytes.ok()) return absl::InvalidArgumentError(bytes.status().message());
  if (bytes->find('\0') != std::string::npos) {
    return absl::InvalidArgumentError("'" + path.string() +
                                      "' is binary or UTF-16; save it as UTF-8 text");
  }
  return absl::StrReplaceAll(std::string(WithoutByteOrderMark(*bytes)),
                             {{"\r\n", "\n"}, {"\r", "\n"}});
}

std::vector<Line> ContentLines(const std::string& text) {
  std::vector<Line> lines;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (!line.empty() && line.front() != '#') lines.push_back({number, std::string(line)});
  }
  return lines;
}

bool IsAsciiWord(const std::string& text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isgraph);
}

}  // namespace kiln
