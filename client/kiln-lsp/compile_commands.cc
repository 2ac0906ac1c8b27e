#include "client/kiln-lsp/compile_commands.h"

#include "client/support/files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "proto/common/status.h"

namespace kiln::lsp {
namespace {

namespace fs = std::filesystem;

constexpr char kDatabaseName[] = "compile_commands.json";

// With no expansion. LLVM's splitter takes a backslash for an escape within any quotes, and the C
// library's expands.
Command SplitAsShell(llvm::StringRef text) {
  Command words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool escapes = c == '\\' && quote != '\'' && i + 1 < text.size() &&
                         (quote == 0 || llvm::StringRef("$`\"\\\n").contains(text[i + 1]));
    if (escapes && text[i + 1] == '\n') {
      ++i;
    } else if (quote == 0 && llvm::isSpace(c)) {
      in_word = false;
    } else {
      if (!std::exchange(in_word, true)) words.emplace_back();
      if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
        quote = quote == 0 ? c : '\0';
      } else {
        words.back() += text[escapes ? ++i : i];
      }
    }
  }
  return words;
}

Command WordsOf(const llvm::json::Object& entry) {
  Command words;
  if (const llvm::json::Array* arguments = entry.getArray("arguments")) {
    for (const llvm::json::Value& word : *arguments)
      words.emplace_back(word.getAsString().value_or(""));
    return words;
  }
  return SplitAsShell(entry.getString("command").value_or(""));
}

}  // namespace

fs::path FindDatabase(const fs::path& source, const std::string& folder) {
  if (!folder.empty()) return fs::path(folder) / kDatabaseName;
  for (fs::path above = source; above.has_relative_path();) {
    above = above.parent_path();
    for (const fs::path& candidate : {above / kDatabaseName, above / "build" / kDatabaseName}) {
      if (std::error_code error; fs::is_regular_file(candidate, error)) return candidate;
    }
  }
  return {};
}

absl::StatusOr<std::vector<CompileCommand>> ReadCommands(const fs::path& database,
                                                         const fs::path& source) {
  const auto damaged = [&](const std::string& why) {
    return absl::InvalidArgumentError("'" + database.string() + "' is damaged: " + why +
                                      "; have the build system write it again");
  };
  ASSIGN_OR_RETURN(const std::string text, ReadText(database));
  llvm::Expected<llvm::json::Value> json = llvm::json::parse(text);
  if (!json) return damaged(llvm::toString(json.takeError()));
  const llvm::json::Array* entries = json->getAsArray();
  if (entries == nullptr) return damaged("it is not a list");

  std::vector<CompileCommand> commands;
  for (const llvm::json::Value& value : *entries) {
    const llvm::json::Object* entry = value.getAsObject();
    if (entry == nullptr) return damaged("an entry is not an object");
    const fs::path file = entry->getString("file").value_or("").str();
    if (file.filename() != source.filename()) continue;
    const fs::path folder =
        database.parent_path() / entry->getString("directory").value_or("").str();
    if (std::error_code error; !fs::equivalent(folder / file, source, error)) continue;
    commands.push_back({.folder = folder, .words = WordsOf(*entry)});
    if (commands.back().words.empty()) return damaged("this file's entry has no command");
  }
  return commands;
}

}  // namespace kiln::lsp
