#include "client/kiln-lsp/assembly_lines.h"

#include "llvm/ADT/StringExtras.h"

namespace kiln::lsp {
namespace {

std::string WithSingleSpaces(llvm::StringRef instruction) {
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(instruction, words);
  return llvm::join(words, " ");
}

}  // namespace

// The directive gives only the innermost place. LLVM's comment on it has them all:
//
//   .loc 1 1 29      # a.h:1:29 @[ a.c:3:9 ]
std::vector<FunctionPart> InstructionsOfLine(llvm::StringRef assembly, llvm::StringRef file,
                                             uint32_t line) {
  const std::string place = " " + file.str() + ":" + std::to_string(line);
  std::vector<FunctionPart> parts;
  llvm::StringRef function;
  bool wanted = false;
  for (const llvm::StringRef text : llvm::split(assembly, '\n')) {
    if (text.starts_with("\t.loc\t")) {
      wanted = text.contains(place + ":") || text.contains(place + " ") || text.ends_with(place);
    } else if (const llvm::StringRef name = text.split("-- Begin function ").second;
               !name.empty()) {
      function = name;
      wanted = false;
    } else if (text.ends_with("-- End function")) {
      wanted = false;
    } else if (wanted && text.size() > 1 && text[0] == '\t' && llvm::isAlpha(text[1])) {
      if (parts.empty() || parts.back().function != function) parts.push_back({function.str(), {}});
      parts.back().instructions.push_back(WithSingleSpaces(text));
    }
  }
  return parts;
}

std::string AssemblyOfFunction(llvm::StringRef assembly, llvm::StringRef function,
                               llvm::StringRef file, llvm::StringRef source,
                               llvm::StringRef comment) {
  const llvm::StringRef body = assembly.split(("-- Begin function " + function + "\n").str())
                                   .second.split("-- End function")
                                   .first;
  const auto lines = llvm::to_vector(llvm::split(source, '\n'));
  const std::string place = " " + file.str() + ":";
  std::string listing;
  size_t quoted = 0;
  for (const llvm::StringRef text : llvm::split(body, '\n')) {
    if (text.starts_with("\t.loc\t")) {
      // The outermost place is the last.
      llvm::StringRef after = text.rsplit(place).second;
      size_t line = 0;
      if (after.consumeInteger(10, line) || line == 0 || line > lines.size() || line == quoted)
        continue;
      listing += (comment + llvm::Twine(line) + ": " + lines[line - 1].trim() + "\n").str();
      quoted = line;
    } else if ((text.size() > 1 && text[0] == '\t' && llvm::isAlpha(text[1])) ||
               text.starts_with(".LBB") || text.starts_with(function)) {
      listing += (text.rtrim() + "\n").str();
    }
  }
  return listing;
}

}  // namespace kiln::lsp
