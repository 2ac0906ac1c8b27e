// The tables of sizes and of stacks, for a report and for a diff alike.
#pragma once

#include "client/report/output/document.h"
#include "client/report/report.pb.h"

namespace kiln::report {

void AddSizeTables(const Whole& whole, bool is_diff, Document& document);

// The entries alone, the deepest first.
Table StackTable(const std::vector<CallStack>& stacks, bool several_modules);
Table ChangedStackTable(const Report& diff, bool several_modules);
Table MissingFactTable(const std::vector<MissingFact>& facts);

}  // namespace kiln::report
