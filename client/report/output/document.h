// Paragraphs and tables, written once for both a terminal and Markdown. Whatever they are given
// stays text: it cannot move a cursor, end a cell or become markup.
#pragma once

#include <string>
#include <vector>

namespace kiln::report {

struct Column {
  enum Kind {
    kNumber,
    kWords,
    // Names, paths and messages, which Markdown sets as code. It makes no links or mentions there.
    kVerbatim,
  };
  std::string title;
  Kind kind = kNumber;
};

struct Table {
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows = {};
};

class Document {
 public:
  enum Style { kTerminal, kMarkdown };

  // A table shows its first `max_rows` rows; 0 is all.
  Document(Style style, size_t max_rows) : style_(style), max_rows_(max_rows) {}

  void AddParagraph(const std::string& words);
  // A table with no rows is left out, and so is a column with nothing in it.
  void AddTable(Table table);
  // Adds a table without cutting it short.
  void AddWholeTable(Table table);

  Style style() const { return style_; }
  const std::string& text() const { return text_; }

 private:
  void StartBlock();

  Style style_;
  size_t max_rows_;
  std::string text_;
};

}  // namespace kiln::report
