#include "server/daemon/config/secrets.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "proto/common/file_io.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln {

absl::StatusOr<std::string> ReadSigningKey(const std::filesystem::path& file) {
  constexpr size_t kMinBytes = 32;
  constexpr size_t kMaxBytes = 64 << 10;
  ASSIGN_OR_RETURN(std::string key, ReadWholeFile(file, kMaxBytes));
  const std::string text(WithoutByteOrderMark(key));
  if (std::ranges::all_of(text,
                          [](char c) { return absl::ascii_isprint(c) || c == '\n' || c == '\r'; }))
    key = absl::StrReplaceAll(absl::StripAsciiWhitespace(text), {{"\r\n", "\n"}});
  if (key.size() >= kMinBytes) return key;
  return absl::InvalidArgumentError(absl::StrCat(file.string(), " holds ", key.size(),
                                                 " bytes, and a key needs ", kMinBytes,
                                                 "; make one with `openssl rand -hex 32`"));
}

}  // namespace kiln
