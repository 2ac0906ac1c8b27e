#include "client/report/saved_replies.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "client/support/reply_files.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "proto/common/wire.h"

namespace kiln::report {
namespace {

namespace fs = std::filesystem;

constexpr char kRemedy[] =
    "; name an object or an image, or make a reply with `kiln compile --json`";

// The length of the JSON object at the start of `text`, or npos if it does not end. Protobuf reads
// one value and nothing after it.
size_t ObjectLength(std::string_view text) {
  size_t depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (quoted && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && text[i] == '{') {
      ++depth;
    } else if (!quoted && text[i] == '}' && --depth == 0) {
      return i + 1;
    }
  }
  return std::string_view::npos;
}

bool HasVersion(std::string_view json) {
  return json.find("\"formatVersion\"") != std::string_view::npos ||
         json.find("\"format_version\"") != std::string_view::npos;
}

// A failure's message follows the file's name.
absl::StatusOr<v1::CompileResponse> ParseReply(std::string_view json) {
  constexpr size_t kMaxQuoted = 160;
  if (!HasVersion(json)) {
    return absl::InvalidArgumentError("is not a Kiln reply: it has no formatVersion");
  }
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  v1::CompileResponse reply;
  const auto parsed =
      google::protobuf::util::JsonStringToMessage({json.data(), json.size()}, &reply, options);
  if (!parsed.ok()) {
    const std::string why(parsed.message());
    return absl::InvalidArgumentError("is damaged: " +
                                      Abbreviate(why.substr(0, why.find('\n')), kMaxQuoted));
  }
  if (reply.format_version() > wire::kReplyFormatVersion) {
    return absl::UnimplementedError(absl::StrCat("has format version ", reply.format_version(),
                                                 ", and this kiln reads up to ",
                                                 wire::kReplyFormatVersion, "; upgrade kiln"));
  }
  if (reply.format_version() == 0 || reply.outcome() == v1::CompileResponse::OUTCOME_UNSPECIFIED)
    return absl::InvalidArgumentError(
        "is not a Kiln reply: it lacks a formatVersion or an outcome");
  return reply;
}

// A quote within a string is escaped, so this finds only the key.
std::string ObjectHashIn(std::string_view json) {
  const size_t key = json.find(kObjectHashKey);
  if (key == std::string_view::npos) return "";
  const size_t value = json.find('"', key + std::strlen(kObjectHashKey)) + 1;
  return std::string(json.substr(value, json.find('"', value) - value));
}

}  // namespace

absl::StatusOr<std::vector<Module>> ReadReplies(const fs::path& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  std::vector<Module> replies;
  std::string_view items = text;
  constexpr char kSpace[] = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  const bool is_list = first != std::string::npos && text[first] == '[';
  if (is_list) {
    items = items.substr(0, text.find_last_not_of(kSpace));
    if (text[items.size()] != ']')
      return absl::InvalidArgumentError("'" + file.string() +
                                        "' is damaged: its list does not end" + kRemedy);
  }
  for (size_t at = is_list ? first + 1 : 0;
       (at = items.find_first_not_of(is_list ? " \t\r\n," : kSpace, at)) != std::string::npos;) {
    const std::string_view rest = items.substr(at);
    const size_t length = rest.starts_with('{') ? ObjectLength(rest) : 0;
    absl::StatusOr<v1::CompileResponse> reply =
        length == 0 ? absl::InvalidArgumentError("is not a Kiln reply: it is not a JSON object")
        : length == std::string_view::npos
            ? absl::InvalidArgumentError("is damaged: it ends in the middle of an object")
            : ParseReply(rest.substr(0, length));
    if (!reply.ok()) {
      const auto line = std::count(text.begin(), text.begin() + at, '\n') + 1;
      return absl::InvalidArgumentError(absl::StrCat(
          "'", file.string(), "'", line > 1 ? absl::StrCat(", from line ", line, ",") : "", " ",
          reply.status().message(), absl::IsUnimplemented(reply.status()) ? "" : kRemedy));
    }
    replies.push_back({.file = file,
                       .name_in_folder = "",
                       .reply = *std::move(reply),
                       .has_reply = true,
                       .object_hash = ObjectHashIn(rest.substr(0, length))});
    at += length;
  }
  if (replies.empty())
    return absl::InvalidArgumentError("'" + file.string() + "' holds no reply" + kRemedy);
  return replies;
}

bool LooksLikeReplies(const fs::path& file) {
  const std::string text = ReadFile(file).value_or("");
  return HasVersion(text) && text.find("\"outcome\"") != std::string::npos;
}

}  // namespace kiln::report
