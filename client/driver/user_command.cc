#include "client/driver/user_command.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/library/find_program.h"
#include "proto/common/file_io.h"

namespace kiln::cc {
namespace {

namespace fs = std::filesystem;

// The command's words, and roughly those of its response files.
void Expand(const std::string& word, int depth, Command& words) {
  constexpr int kMaxDepth = 8;
  constexpr size_t kMaxBytes = 64 << 20;
  words.push_back(word);
  std::error_code error;
  // A pipe can be read only once, and that is for the compiler.
  if (!word.starts_with('@') || depth == kMaxDepth || !fs::is_regular_file(word.substr(1), error))
    return;
  const std::string text = ReadWholeFile(word.substr(1), kMaxBytes).value_or("");
  for (const absl::string_view inner :
       absl::StrSplit(text, absl::ByAnyChar(" \t\r\n\"'"), absl::SkipEmpty())) {
    Expand(std::string(inner), depth + 1, words);
  }
}

Command Arguments(const Command& command) {
  Command words;
  for (size_t i = 1; i < command.size(); ++i) Expand(command[i], 0, words);
  return words;
}

bool Has(const Command& words, std::initializer_list<std::string_view> wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

}  // namespace

bool LooksLikeSource(const std::string& word) {
  constexpr std::string_view kExtensions[] = {
      ".c",  ".cc", ".cp",    ".cpp", ".cxx", ".c++",  ".C", ".CC", ".CPP", ".i",
      ".ii", ".cl", ".clcpp", ".hip", ".cu",  ".cppm", ".m", ".mm", ".ll",  ".bc"};
  return !word.starts_with('-') &&
         std::ranges::any_of(kExtensions, [&](std::string_view e) { return word.ends_with(e); });
}

fs::path FindCompiler(const Command& command) {
  const std::string& name = command.front();
  return absl::StrContains(name, '/') ? ProgramAt(name) : ProgramOnPath(name);
}

std::optional<Local> Screen(const Command& command, const fs::path& compiler) {
  const Command words = Arguments(command);
  const auto is_pipe = [](const std::string& word) {
    std::error_code error;
    return word.starts_with('@') && fs::is_other(word.substr(1), error);
  };
  if (std::ranges::any_of(words, is_pipe)) return Unsupported("response file is a pipe");
  const bool has_source = std::ranges::any_of(words, [](const std::string& word) {
    return LooksLikeSource(word) || word.starts_with("-x");
  });
  if (!has_source || Has(words, {"-###", "-fdriver-only"})) return Local{.reason = "no compile"};
  if (!absl::StrContains(compiler.filename().string(), "clang"))
    return Local{.reason = "other compiler", .target_is_unknown = !compiler.empty()};
  return std::nullopt;
}

bool MayCompileOurTarget(const Command& command) {
  if (Has(Arguments(command), {"-E", "-M", "-MM", "-fsyntax-only"})) return false;
  Command question = command;
  question.emplace_back("-###");
  const absl::StatusOr<Finished> shown =
      RunCapturing(question, {.variables = {"LC_ALL=C"}, .no_input = true});
  if (!shown.ok()) return true;
  // clang and GCC both name their target. clang's jobs may each have another.
  const std::string text = shown->errors + shown->output;
  if (!absl::StrContains(text, "Target: ")) return true;
  if (absl::StrContains(text, "clang version ")) {
    return RE2::PartialMatch(text, R"re("-cc1" "-triple" "(riscv|amdgcn))re");
  }
  return RE2::PartialMatch(text, "Target: (riscv|amdgcn)") && absl::StrContains(text, "/cc1");
}

std::vector<std::string> GuessOutputs(const Command& command) {
  const Command words = Arguments(command);
  std::vector<std::string> objects;
  for (size_t i = words.size(); i-- > 0;) {
    if (words[i] == "-o" && i + 1 < words.size()) return {words[i + 1]};
    if (words[i].starts_with("-o") && words[i].ends_with(".o")) return {words[i].substr(2)};
    if (LooksLikeSource(words[i])) objects.push_back(fs::path(words[i]).stem().string() + ".o");
  }
  return Has(words, {"-c"}) && !Has(words, {"-E", "-S", "-fsyntax-only"}) ? objects : Command();
}

std::string FindDriverOnlyFlag(const Command& command) {
  for (const std::string& word : Arguments(command)) {
    for (const char* flag :
         {"-MJ", "-gen-cdb-fragment-path", "-gen-reproducer", "-fproc-stat-report", "-time"}) {
      if (word.starts_with(flag)) return flag;
    }
  }
  return "";
}

}  // namespace kiln::cc
