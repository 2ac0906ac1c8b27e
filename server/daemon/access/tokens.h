// The bearer tokens that a daemon accepts.
//
//   <file>  ::= lines of <token> [<role> [<name>]], blank lines, and comments that begin with "#"
//   <token> ::= 16 or more of A-Z a-z 0-9 . _ ~ + / = -
//   <role>  ::= "read-only" | "read-write" | "admin"        The default is read-write.
//   <name>  ::= a word of under 32 bytes
//
// No message holds any of the file's text. Thread-safe, but Reload is for one thread.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "proto/common/mutex.h"
#include "server/daemon/queue/origin.h"

namespace kiln {

class Tokens {
 public:
  struct Holder {
    std::string name;
    Role role = Role::kReadWrite;
  };
  // By the token's hash, so that the time of a search says nothing of a token.
  using Holders = std::map<std::string, Holder>;

  // Fails if any line is wrong.
  static absl::StatusOr<std::unique_ptr<Tokens>> Load(const std::filesystem::path& file);

  // Takes up a change once two calls in a row have seen it, so never a file that is half written.
  // A wrong line grants nothing and the rest count, so that a typo cannot undo a revocation. While
  // the file cannot be read, the tokens stand. Returns what is wrong with it.
  absl::Status Reload();

  std::optional<Holder> Find(std::string_view token) const;

 private:
  explicit Tokens(std::filesystem::path file) : file_(std::move(file)) {}
  void Use(const std::string& text);

  const std::filesystem::path file_;
  std::string last_seen_;
  std::string in_use_;
  absl::Status first_fault_;
  mutable Mutex mutex_;
  Holders holders_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
