#include "client/report/saved_replies.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "absl/strings/str_cat.h"
#include "client/support/reply_files.h"
#include "client/support/subprocess.h"
#include "client/support/targets.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "proto/common/wire.h"

namespace kiln::report {
namespace {

namespace fs = std::filesystem;

constexpr char kRemedy[] = "; make one with `kiln compile --json`, or with KILN_SAVE_REPLY=1";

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

// A failure's message follows the file's name.
absl::StatusOr<v1::CompileResponse> ParseReply(std::string_view json) {
  constexpr size_t kMaxQuoted = 160;
  if (json.find("\"formatVersion\"") == std::string_view::npos &&
      json.find("\"format_version\"") == std::string_view::npos) {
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

absl::StatusOr<std::vector<SavedReply>> ReadOneFile(const fs::path& file, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  std::vector<SavedReply> replies;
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
                       .name_in_folder = name,
                       .reply = *std::move(reply),
                       .object_hash = ObjectHashIn(rest.substr(0, length))});
    at += length;
  }
  if (replies.empty())
    return absl::InvalidArgumentError("'" + file.string() + "' holds no reply" + kRemedy);
  return replies;
}

absl::StatusOr<std::vector<fs::path>> ListReplyFiles(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().extension() == ".json" && !entry->is_directory(ignored))
      files.push_back(entry->path());
  }
  if (error) {
    return SystemError(absl::StatusCode::kNotFound, "cannot list all of '" + folder.string() + "'",
                       error.value());
  }
  // A build folder has JSON files of many kinds.
  const auto is_other = [](const fs::path& file) { return !file.native().ends_with(kReplySuffix); };
  if (!std::ranges::all_of(files, is_other)) std::erase_if(files, is_other);
  if (files.empty())
    return absl::NotFoundError("the folder '" + folder.string() + "' holds no reply" + kRemedy);
  std::ranges::sort(files);
  return files;
}

}  // namespace

absl::StatusOr<std::vector<SavedReply>> ReadReplies(const std::string& path) {
  if (std::error_code error; path == "-" || !fs::is_directory(path, error))
    return ReadOneFile(path, "");
  ASSIGN_OR_RETURN(const std::vector<fs::path> files, ListReplyFiles(path));
  std::vector<absl::StatusOr<std::vector<SavedReply>>> read(files.size());
  InParallel(files.size(), std::thread::hardware_concurrency(),
             [&](size_t i) { read[i] = ReadOneFile(files[i], files[i].lexically_relative(path)); });
  std::vector<SavedReply> replies;
  for (auto& of_file : read) {
    RETURN_IF_ERROR(of_file.status());
    std::ranges::move(*of_file, std::back_inserter(replies));
  }
  return replies;
}

std::string TargetName(const v1::CompileResponse& reply) {
  const v1::Target& target = reply.target();
  const TargetFamily* family = FindTarget(target.triple());
  return family == nullptr || family->is_gpu ? target.cpu()
                                             : target.triple().substr(0, target.triple().find('-'));
}

}  // namespace kiln::report
