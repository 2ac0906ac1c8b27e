#include "server/daemon/access/tokens.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "proto/common/digest.h"
#include "proto/common/status.h"
#include "proto/common/text_file.h"
#include "server/daemon/telemetry/log.h"

namespace kiln {
namespace {

std::optional<Role> ParseRole(const std::string& word) {
  if (word == "read-only") return Role::kReadOnly;
  if (word == "read-write") return Role::kReadWrite;
  if (word == "admin") return Role::kAdmin;
  return std::nullopt;
}

// The right lines. `fault` gets the first thing that is wrong.
Tokens::Holders Parse(const std::string& text, const std::string& file, absl::Status& fault) {
  // These keep a role, a name or a whole line with commas from passing for a token, and a token
  // from being logged as a name.
  const RE2 token_form(R"([\w.~+/=-]{16,})");
  constexpr size_t kMaxNameBytes = 31;

  Tokens::Holders holders;
  std::set<std::string> seen;
  for (const Line& line : ContentLines(text)) {
    std::vector<std::string> words =
        absl::StrSplit(line.text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    words.erase(std::ranges::find_if(words, [](const auto& word) { return word[0] == '#'; }),
                words.end());
    const std::string hash = DigestOf(words[0]).hash();
    const auto wrong = [&](const char* why) {
      fault.Update(absl::InvalidArgumentError(absl::StrCat(file, ":", line.number, ": ", why)));
      holders.erase(hash);
    };
    const std::optional<Role> role = words.size() > 1 ? ParseRole(words[1]) : Role::kReadWrite;
    const std::string name =
        words.size() > 2 ? words[2] : "token-" + absl::BytesToHexString(hash.substr(0, 4));
    if (!seen.insert(hash).second) {
      wrong("this token is on an earlier line too; keep one");
    } else if (!role || words.size() > 3) {
      wrong("write TOKEN, then read-only, read-write or admin, then a name of one word");
    } else if (!RE2::FullMatch(words[0], token_form)) {
      wrong(
          "a line must begin with a token of 16 or more letters, digits or ._~+/=-; make one with "
          "`openssl rand -hex 32`");
    } else if (name.size() > kMaxNameBytes) {
      wrong("a name must be under 32 bytes; the token goes first, and the name last");
    } else {
      holders[hash] = {name, *role};
    }
  }
  if (holders.empty()) {
    fault.Update(
        absl::InvalidArgumentError(file + " holds no token; make one with `openssl rand -hex 32`"));
  }
  return holders;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Tokens>> Tokens::Load(const std::filesystem::path& file) {
  std::unique_ptr<Tokens> tokens(new Tokens(std::filesystem::absolute(file)));
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file));
  tokens->Use(text);
  RETURN_IF_ERROR(tokens->first_fault_);
  return tokens;
}

absl::Status Tokens::Reload() {
  // To open a pipe again would block.
  if (std::error_code error; is_fifo(file_, error)) return absl::OkStatus();
  const absl::StatusOr<std::string> text = ReadTextFile(file_);
  if (!text.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("keeping the tokens from before: ", text.status().message()));
  }
  if (std::exchange(last_seen_, *text) == *text && *text != in_use_) {
    Use(*text);
    const MutexLock lock(mutex_);
    LogInfo(absl::StrCat("reloaded the tokens, and accepting ", holders_.size()));
  }
  if (first_fault_.ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("accepting only the tokens on right lines: ", first_fault_.message()));
}

std::optional<Tokens::Holder> Tokens::Find(std::string_view token) const {
  const std::string hash = DigestOf(token).hash();
  const MutexLock lock(mutex_);
  const auto found = holders_.find(hash);
  return found == holders_.end() ? std::nullopt : std::optional(found->second);
}

void Tokens::Use(const std::string& text) {
  last_seen_ = in_use_ = text;
  first_fault_ = absl::OkStatus();
  Holders holders = Parse(text, file_, first_fault_);
  const MutexLock lock(mutex_);
  holders_ = std::move(holders);
}

}  // namespace kiln
