#include "client/report/output/document.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

std::string OneLine(const std::string& text) {
  return ForTerminal(absl::StrReplaceAll(ToUtf8(text), {{"\n", " "}, {"\t", " "}}));
}

size_t Width(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string EscapeMarkdown(const std::string& words) {
  std::string escaped;
  for (const char c : OneLine(words)) {
    if (absl::StrContains("\\`*_[]<>|&~#!$@", c)) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string CodeSpan(const std::string& verbatim) {
  // A template's name can run to kilobytes, and a pull request's comment holds 64 KiB.
  constexpr size_t kMaxBytes = 240;
  if (verbatim.empty()) return "";
  const std::string text =
      absl::StrReplaceAll(OneLine(Abbreviate(verbatim, kMaxBytes)), {{"|", "\\|"}});
  std::string fence = "`";
  while (absl::StrContains(text, fence)) fence += '`';
  const char* gap = fence.size() > 1 ? " " : "";
  return absl::StrCat(fence, gap, text, gap, fence);
}

void DropEmptyColumns(Table& table) {
  for (size_t i = table.columns.size(); i-- > 0;) {
    if (!std::ranges::all_of(table.rows, [&](const auto& row) { return row[i].empty(); })) continue;
    table.columns.erase(table.columns.begin() + i);
    for (auto& row : table.rows) row.erase(row.begin() + i);
  }
}

std::string MarkdownTable(const Table& table) {
  std::string text = "### " + EscapeMarkdown(table.title) + "\n\n|";
  for (const Column& column : table.columns) text += " " + EscapeMarkdown(column.title) + " |";
  text += "\n|";
  for (const Column& column : table.columns)
    text += column.kind == Column::kNumber ? " ---: |" : " --- |";
  for (const auto& row : table.rows) {
    text += "\n|";
    for (size_t i = 0; i < row.size(); ++i) {
      const bool verbatim = table.columns[i].kind == Column::kVerbatim;
      absl::StrAppend(&text, " ", verbatim ? CodeSpan(row[i]) : EscapeMarkdown(row[i]), " |");
    }
  }
  return text + "\n";
}

std::string TerminalTable(Table table) {
  // A longer cell pushes its own row out of line, and not every row off the screen.
  constexpr size_t kMaxPadding = 72;
  std::vector<std::string> header(table.columns.size());
  std::ranges::transform(table.columns, header.begin(), &Column::title);
  table.rows.insert(table.rows.begin(), header);
  std::vector<size_t> widths(header.size());
  for (auto& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = OneLine(row[i]);
      widths[i] = std::max(widths[i], std::min(Width(row[i]), kMaxPadding));
    }
  }
  std::string text = OneLine(table.title) + "\n";
  for (const auto& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], Width(row[i])), ' ');
      text +=
          "  " + (table.columns[i].kind == Column::kNumber ? padding + row[i] : row[i] + padding);
    }
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  }
  return text;
}

}  // namespace

void Document::AddParagraph(const std::string& words) {
  StartBlock();
  text_ += (style_ == kMarkdown ? EscapeMarkdown(words) : OneLine(words)) + "\n";
}

void Document::AddTable(Table table) {
  const size_t left_out =
      max_rows_ > 0 ? table.rows.size() - std::min(table.rows.size(), max_rows_) : 0;
  table.rows.resize(table.rows.size() - left_out);
  AddWholeTable(std::move(table));
  if (left_out > 0) {
    absl::StrAppend(&text_, style_ == kMarkdown ? "\n" : "  ", "and ", left_out,
                    " more; `--rows 0` shows all\n");
  }
}

void Document::AddWholeTable(Table table) {
  if (table.rows.empty()) return;
  DropEmptyColumns(table);
  StartBlock();
  text_ += style_ == kMarkdown ? MarkdownTable(table) : TerminalTable(table);
}

void Document::StartBlock() {
  if (!text_.empty()) text_ += '\n';
}

}  // namespace kiln::report
