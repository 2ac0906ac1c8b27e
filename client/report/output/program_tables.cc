#include "client/report/output/program_tables.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/report/call_stacks.h"

namespace kiln::report {
namespace {

using absl::StrCat;

constexpr std::pair<const char*, uint64_t (Bytes::*)() const> kKinds[] = {
    {"code", &Bytes::code},
    {"constants", &Bytes::constants},
    {"data", &Bytes::data},
    {"zeros", &Bytes::zeros}};

std::string Cell(uint64_t now, uint64_t was, bool is_diff) {
  if (!is_diff) return now == 0 ? "" : StrCat(now);
  return now == was ? "" : StrCat(was, " -> ", now);
}

Table SizeTable(const std::string& title, const char* noun,
                const google::protobuf::RepeatedPtrField<Whole::Row>& rows, bool is_diff) {
  Table table = {title, {}};
  for (const auto& [name, get] : kKinds) table.columns.push_back({name});
  table.columns.insert(table.columns.end(),
                       {{"source", Column::kVerbatim}, {noun, Column::kVerbatim}});
  for (const Whole::Row& row : rows) {
    std::vector<std::string>& cells = table.rows.emplace_back();
    for (const auto& [name, get] : kKinds)
      cells.push_back(Cell((row.bytes().*get)(), (row.before().*get)(), is_diff));
    cells.insert(cells.end(), {row.source().substr(row.source().rfind('/') + 1), row.name()});
  }
  return table;
}

Table NewStackTable() {
  return {"Stack along calls",
          {{"bytes"},
           {"module", Column::kVerbatim},
           {"chain", Column::kVerbatim},
           {"no bound, since", Column::kVerbatim}}};
}

}  // namespace

void AddSizeTables(const Whole& whole, bool is_diff, Document& document) {
  const Bytes& bytes = whole.bytes();
  if (!is_diff) {
    document.AddParagraph(StrCat(
        "Bytes of ", whole.name(), ": ", bytes.code(), " of code, ", bytes.constants(),
        " of constants, ", bytes.data(), " of data and ", bytes.zeros(), " of zeros.",
        whole.is_gpu() ? "" : StrCat(" Flash: ", bytes.flash(), ". RAM: ", bytes.ram(), ".")));
  }
  // A GPU's code is in the tables of kernels.
  if (whole.is_gpu() && !is_diff) return;
  document.AddTable(SizeTable("Sections of " + whole.name(), "section", whole.sections(), is_diff));
  if (whole.is_gpu()) return;
  document.AddTable(SizeTable("Sources of " + whole.name(), "source", whole.sources(), is_diff));
  document.AddTable(SizeTable("Symbols of " + whole.name(), "symbol", whole.symbols(), is_diff));
}

Table StackTable(const std::vector<CallStack>& stacks, bool several_modules) {
  std::vector<uint32_t> entries;
  for (uint32_t i = 0; i < stacks.size(); ++i) {
    if (stacks[i].is_entry() && (stacks[i].bytes() > 0 || !stacks[i].unbounded().empty()))
      entries.push_back(i);
  }
  std::ranges::sort(entries, {}, [&](uint32_t i) { return std::pair(~stacks[i].bytes(), i); });
  Table table = NewStackTable();
  for (const uint32_t i : entries) {
    table.rows.push_back({FormatBound(stacks[i].bytes(), stacks[i].unbounded()),
                          several_modules ? stacks[i].module() : "",
                          absl::StrJoin(ChainOf(stacks, i), " > "), stacks[i].unbounded()});
  }
  return table;
}

Table ChangedStackTable(const Report& diff, bool several_modules) {
  Table table = NewStackTable();
  for (const CallStack& stack : diff.stacks()) {
    const std::string before = stack.has_bytes_before()
                                   ? FormatBound(stack.bytes_before(), stack.unbounded_before())
                                   : "new";
    table.rows.push_back({StrCat(before, " -> ", FormatBound(stack.bytes(), stack.unbounded())),
                          several_modules ? stack.module() : "",
                          absl::StrJoin(stack.chain(), " > "), stack.unbounded()});
  }
  return table;
}

Table MissingFactTable(const std::vector<MissingFact>& facts) {
  Table table = {
      "Facts that a budget can give, to bound the stack",
      {{"key", Column::kVerbatim}, {"name", Column::kVerbatim}, {"since", Column::kVerbatim}}};
  for (const MissingFact& fact : facts)
    table.rows.push_back({fact.key(), fact.function(), fact.cause()});
  return table;
}

}  // namespace kiln::report
