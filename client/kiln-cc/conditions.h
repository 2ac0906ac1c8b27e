// The conditions under which a command's result stands: all that clang asked of the system, with
// the answers that it got. Not thread-safe.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "client/driver/front_end.pb.h"

namespace kiln::cc {

// Empty if the command must not be recorded, or if any answer has changed since clang got it.
// `mapped_folder` is as in Start.
std::optional<Conditions> MakeConditions(const Observations& observed, const Result& result,
                                         const std::string& mapped_folder);

// Equal for conditions that differ only in where and when their files were made.
std::string IdOf(Conditions conditions);

// Looks at each file once, however many records ask.
class ConditionChecker {
 public:
  explicit ConditionChecker(std::string mapped_folder) : mapped_folder_(std::move(mapped_folder)) {}

  bool Hold(const Conditions& conditions);

 private:
  struct Seen {
    FileAnswer answer;
    bool is_read = false;
    bool names_folder = false;
  };

  Seen& Look(const std::string& path);
  void Read(Seen& file) const;

  const std::string mapped_folder_;
  std::unordered_map<std::string, Seen> seen_;
};

}  // namespace kiln::cc
