#include "proto/common/text.h"

#include <google/protobuf/stubs/common.h>

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace kiln {
namespace {

void AppendEscaped(std::string& text, unsigned char byte) {
  absl::StrAppendFormat(&text, "\\x%02x", byte);
}

}  // namespace

std::string ToUtf8(std::string_view bytes) {
  std::string text;
  while (true) {
    const size_t valid =
        google::protobuf::internal::UTF8SpnStructurallyValid({bytes.data(), bytes.size()});
    text += bytes.substr(0, valid);
    if (valid == bytes.size()) return text;
    AppendEscaped(text, bytes[valid]);
    bytes.remove_prefix(valid + 1);
  }
}

std::string Abbreviate(std::string_view bytes, size_t max_bytes) {
  return ToUtf8(bytes.substr(0, max_bytes)) + (bytes.size() > max_bytes ? "..." : "");
}

std::string ForTerminal(std::string_view text) {
  std::string shown;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c) && c != '\n' && c != '\t') {
      AppendEscaped(shown, c);
    } else {
      shown += c;
    }
  }
  return shown;
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string FormatBytes(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return absl::StrFormat("%.4g %s", amount, kUnits[unit]);
}

}  // namespace kiln
