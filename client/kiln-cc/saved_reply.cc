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

void SavedReplies::Add(const std::string& object, uint32_t job, const std::string& json_line) {
  lines_by_object_[object][job] = json_line;
}

absl::Status SavedReplies::Write(
    const std::function<void(const std::string& path)>& on_written) const {
  for (const auto& [object, lines] : lines_by_object_) {
    // A build system's test compiles go to /dev/null.
    if (std::error_code error;
        object.empty() || object == "-" || std::filesystem::is_other(object, error))
      continue;
    ASSIGN_OR_RETURN(const std::string hash, HashOfObject(object));
    std::string text;
    for (const auto& [job, line] : lines)
      absl::StrAppend(&text, "{", kObjectHashKey, ":\"", hash, "\",", line.substr(1));
    RETURN_IF_ERROR(WriteFile(object + kReplySuffix, text, Links::kReplace));
    on_written(object + kReplySuffix);
  }
  return absl::OkStatus();
}

}  // namespace kiln::cc
