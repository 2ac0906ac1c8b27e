// One version of a file's text. Compilers count lines from 1 and columns in bytes; the protocol
// counts both from 0, and columns in UTF-16 code units. Immutable.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "llvm/Support/LSP/Protocol.h"

namespace kiln::lsp {

class SourceText {
 public:
  explicit SourceText(std::string_view text);

  // With no byte order mark, and with every line ending as "\n".
  const std::string& text() const { return text_; }

  // The word at a compiler's position. For column 0, the line less its indentation. A position
  // past the end is moved back to it.
  llvm::lsp::Range RangeAt(uint32_t line, uint32_t column) const;

  // The first line that holds `wanted`, or 0.
  uint32_t FindLine(std::string_view wanted) const;

 private:
  llvm::lsp::Position PositionOf(size_t line_index, size_t bytes) const;

  bool had_mark_;
  std::string text_;
  std::vector<size_t> line_starts_ = {0};
};

}  // namespace kiln::lsp
