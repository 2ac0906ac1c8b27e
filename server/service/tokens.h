// The bearer tokens that a daemon accepts.
//
//   <file> ::= lines of <token> [<role> [<name>]], blank lines, and comments that begin with "#"
//   <role> ::= "read-only" | "read-write" | "admin"        The default is read-write.
//
// A change to the file takes effect within a second. While it is unreadable or wrong, the last good
// tokens stand. No message holds any of the file's text. Thread-safe.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "server/service/origin.h"

namespace kiln {

class Tokens {
 public:
  struct Holder {
    std::string name;
    Role role = Role::kReadWrite;
  };

  static absl::StatusOr<std::unique_ptr<Tokens>> Load(const std::filesystem::path& file);

  std::optional<Holder> Find(std::string_view token);

 private:
  using Clock = std::chrono::steady_clock;

  explicit Tokens(std::filesystem::path file) : file_(std::move(file)) {}
  absl::Status Read();

  const std::filesystem::path file_;
  std::mutex mutex_;
  std::optional<std::string> text_;
  // By the token's hash, so that the time of a search says nothing of a token.
  std::map<std::string, Holder> holders_;
  Clock::time_point last_read_ = Clock::now();
  absl::Status last_status_;
};

}  // namespace kiln
