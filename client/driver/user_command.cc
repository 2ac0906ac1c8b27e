#include "client/driver/user_command.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "client/driver/linked_clang.h"
#include "client/library/find_program.h"
#include "client/support/response_files.h"
#include "client/support/targets.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Regex.h"

namespace kiln::cc {
namespace {

namespace fs = std::filesystem;

bool Has(const Command& words, std::initializer_list<std::string_view> wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

bool HasSource(const Command& words) {
  return std::ranges::any_of(words, [](const std::string& word) {
    return LooksLikeSource(word) || word.starts_with("-x");
  });
}

bool StopsEarly(Command words) {
  // The word after -Xlinker and its like is another tool's.
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i].starts_with("-X")) words[++i].clear();
  }
  return Has(words, {"-E", "-M", "-MM", "-fsyntax-only"});
}

bool NamesStream(const std::string& word) {
  const bool is_macro = word.starts_with("-D") || absl::StrContains(word, '"');
  return !is_macro && (absl::StrContains(word, "/dev/std") || absl::StrContains(word, "/dev/fd/") ||
                       absl::StrContains(word, "/proc/self/fd/"));
}

}  // namespace

Command Arguments(const Command& command) {
  // A response file that cannot be read is for the compiler to complain of.
  Command words(command.begin() + 1, command.end());
  return ExpandResponseFiles(words).value_or(words);
}

bool LooksLikeAssembly(const std::string& word) {
  return !word.starts_with('-') && (word.ends_with(".S") || word.ends_with(".s"));
}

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
  if (absl::IsFailedPrecondition(ExpandResponseFiles(command).status()))
    return Unsupported("response file is a pipe");
  const Command words = Arguments(command);
  if (Has(words, {"-###", "-fdriver-only"}) || StopsEarly(words)) return NoCompile();
  const bool is_clang = absl::StrContains(compiler.filename().string(), "clang");
  const bool assembles =
      is_clang && Has(words, {"-c"}) && std::ranges::any_of(words, LooksLikeAssembly);
  // Nearly always a link, but a source may have a rare extension.
  if (!HasSource(words) && !assembles) {
    return Local{
        is_clang ? Local::Kind::kUnknownTarget : Local::Kind::kNoCompile, NoCompile().reason,
        "a source has an extension that kiln-cc does not know; name its language with -x\n"};
  }
  if (!is_clang)
    return Local{compiler.empty() ? Local::Kind::kNoCompile : Local::Kind::kUnknownTarget,
                 "other compiler"};
  // The front end has streams of its own, and a pipe cannot be read again if it fails.
  if (std::ranges::any_of(words, NamesStream))
    return Local{Local::Kind::kUnknownTarget, "source or output is not a file"};
  return WhyNotLinked(compiler);
}

bool MayCompileOurTarget(const Command& command) {
  const Command own = Arguments(command);
  if (StopsEarly(own)) return false;
  Command question = command;
  question.emplace_back("-###");
  const absl::StatusOr<Finished> shown =
      RunCapturing(question, {.variables = {"LC_ALL=C"}, .no_input = true});
  // clang and GCC both name their target. clang's jobs may each have another.
  const std::string text = shown.ok() ? shown->errors + shown->output : "";
  if (!absl::StrContains(text, "Target: ")) return HasSource(own);
  // A job that only preprocesses, as for a .S file, or makes a precompiled header is no compile.
  const llvm::Regex clang_job(
      R"re("-cc1" "-triple" "([^"]*)".* "-(emit-obj|emit-llvm|emit-llvm-bc|S)")re",
      llvm::Regex::Newline);
  const llvm::Regex gcc_job("Target: ([^\n]*)\n.*/cc1");
  llvm::SmallVector<llvm::StringRef> found;
  const llvm::Regex& job = absl::StrContains(text, "clang version ") ? clang_job : gcc_job;
  for (llvm::StringRef rest = text; job.match(rest, &found);
       rest = rest.substr(found[0].end() - rest.begin())) {
    if (FindTarget(found[1]) != nullptr) return true;
  }
  return false;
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

}  // namespace kiln::cc
