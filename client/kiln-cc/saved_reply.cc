#include "client/kiln-cc/saved_reply.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "client/driver/user_command.h"
#include "client/support/reply_files.h"
#include "proto/common/status.h"

namespace kiln::cc {

void RemoveEarlierReplies(const Command& command) {
  for (const std::string& output : GuessOutputs(command)) unlink((output + kReplySuffix).c_str());
}

SavedReplies::SavedReplies(const Command& last_job, std::string scratch_folder)
    : scratch_folder_(std::move(scratch_folder)) {
  // The second is how clang-offload-bundler spells it.
  constexpr std::string_view kJoined = "-output=";
  for (size_t i = 1; i < last_job.size(); ++i) {
    if (last_job[i - 1] == "-o") output_ = last_job[i];
    if (last_job[i].starts_with(kJoined)) output_ = last_job[i].substr(kJoined.size());
  }
}

void SavedReplies::Add(const std::string& object, const std::string& json_line) {
  const bool is_part = !scratch_folder_.empty() && object.starts_with(scratch_folder_);
  lines_by_object_[is_part ? output_ : object].push_back(json_line);
}

absl::Status SavedReplies::Write() const {
  for (const auto& [object, lines] : lines_by_object_) {
    // A build system's test compiles go to /dev/null.
    if (std::error_code error;
        object.empty() || object == "-" || std::filesystem::is_other(object, error))
      continue;
    ASSIGN_OR_RETURN(const std::string hash, HashOfObject(object));
    std::string text;
    for (const std::string& line : lines)
      absl::StrAppend(&text, "{", kObjectHashKey, ":\"", hash, "\",", line.substr(1));
    RETURN_IF_ERROR(WriteFile(object + kReplySuffix, text, Links::kReplace));
  }
  return absl::OkStatus();
}

}  // namespace kiln::cc
