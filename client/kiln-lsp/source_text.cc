#include "client/kiln-lsp/source_text.h"

#include <algorithm>

#include "llvm/ADT/StringExtras.h"
#include "proto/common/text.h"

namespace kiln::lsp {
namespace {

bool IsInWord(char c) {
  return llvm::isAlnum(c) || !llvm::isASCII(c) || llvm::StringRef("_%@$").contains(c);
}

}  // namespace

SourceText::SourceText(std::string_view text)
    : had_mark_(WithoutByteOrderMark(text).size() != text.size()) {
  text = WithoutByteOrderMark(text);
  text_.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) == "\r\n") continue;
    text_ += text[i] == '\r' ? '\n' : text[i];
    if (text_.back() == '\n') line_starts_.push_back(text_.size());
  }
}

llvm::lsp::Range SourceText::RangeAt(uint32_t line, uint32_t column) const {
  // What follows the last newline is no line to an editor.
  const size_t lines = line_starts_.size() - (text_.ends_with('\n') ? 1 : 0);
  const size_t index = std::clamp<size_t>(line, 1, lines) - 1;
  const llvm::StringRef content =
      llvm::StringRef(text_).substr(line_starts_[index]).split('\n').first;
  if (column == 0 || line > lines) {
    return {PositionOf(index, content.size() - content.ltrim().size()),
            PositionOf(index, content.size())};
  }
  const size_t start = std::min<size_t>(column - 1, content.size());
  const size_t length = std::max<size_t>(content.substr(start).take_while(IsInWord).size(), 1);
  return {PositionOf(index, start), PositionOf(index, std::min(start + length, content.size()))};
}

uint32_t SourceText::FindLine(std::string_view wanted) const {
  const size_t at = wanted.empty() ? std::string::npos : text_.find(wanted);
  return at == std::string::npos
             ? 0
             : std::ranges::upper_bound(line_starts_, at) - line_starts_.begin();
}

llvm::lsp::Position SourceText::PositionOf(size_t line_index, size_t bytes) const {
  int units = line_index == 0 && had_mark_ ? 1 : 0;
  for (const unsigned char byte : std::string_view(text_).substr(line_starts_[line_index], bytes)) {
    // A character of four bytes is a surrogate pair.
    if ((byte & 0xC0) != 0x80) units += byte >= 0xF0 ? 2 : 1;
  }
  return {static_cast<int>(line_index), units};
}

}  // namespace kiln::lsp
