#include "server/service/tokens.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "proto/common/digest.h"
#include "proto/common/status.h"
#include "proto/common/text_file.h"
#include "server/service/log.h"

namespace kiln {
namespace {

std::optional<Role> ParseRole(const std::string& word) {
  if (word == "read-only") return Role::kReadOnly;
  if (word == "read-write") return Role::kReadWrite;
  if (word == "admin") return Role::kAdmin;
  return std::nullopt;
}

absl::StatusOr<std::map<std::string, Tokens::Holder>> Parse(const std::string& text,
                                                            const std::string& file) {
  std::map<std::string, Tokens::Holder> holders;
  for (const Line& line : ContentLines(text)) {
    const auto wrong = [&](const char* why) {
      return absl::InvalidArgumentError(absl::StrCat(file, ":", line.number, ": ", why));
    };
    std::vector<std::string> words =
        absl::StrSplit(line.text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    words.erase(std::ranges::find_if(words, [](const auto& word) { return word[0] == '#'; }),
                words.end());
    const std::optional<Role> role = words.size() > 1 ? ParseRole(words[1]) : Role::kReadWrite;
    if (!role || words.size() > 3)
      return wrong("write TOKEN, then read-only, read-write or admin, then a name of one word");
    if (!IsAsciiWord(words[0]))
      return wrong("a token must be printable ASCII; make one with `openssl rand -hex 32`");
    const std::string name = words.size() > 2 ? words[2] : absl::StrCat("token-", line.number);
    if (!holders.try_emplace(DigestOf(words[0]).hash(), Tokens::Holder{name, *role}).second)
      return wrong("this token is on an earlier line too; keep one");
  }
  if (holders.empty()) {
    return absl::InvalidArgumentError(file +
                                      " holds no token; make one with `openssl rand -hex 32`");
  }
  return holders;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Tokens>> Tokens::Load(const std::filesystem::path& file) {
  std::unique_ptr<Tokens> tokens(new Tokens(std::filesystem::absolute(file)));
  RETURN_IF_ERROR(tokens->Read());
  return tokens;
}

std::optional<Tokens::Holder> Tokens::Find(std::string_view token) {
  const std::string hash = DigestOf(token).hash();
  const std::scoped_lock lock(mutex_);
  if (Clock::now() - last_read_ > std::chrono::seconds(1)) {
    last_read_ = Clock::now();
    // To open a pipe again would block.
    std::error_code error;
    const absl::Status status = is_fifo(file_, error) ? absl::OkStatus() : Read();
    if (std::exchange(last_status_, status) != status && !status.ok())
      LogWarning(absl::StrCat("keeping the tokens from before: ", status.message()));
  }
  const auto found = holders_.find(hash);
  return found == holders_.end() ? std::nullopt : std::optional(found->second);
}

absl::Status Tokens::Read() {
  ASSIGN_OR_RETURN(std::string text, ReadTextFile(file_));
  if (text == text_) return absl::OkStatus();
  ASSIGN_OR_RETURN(holders_, Parse(text, file_));
  text_ = std::move(text);
  return absl::OkStatus();
}

}  // namespace kiln
