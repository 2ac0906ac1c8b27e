// `kiln report` for a terminal or a pull request. Each table has what most needs attention first.
#pragma once

#include <vector>

#include "client/report/document.h"
#include "client/report/saved_replies.h"

namespace kiln::report {

void Summarize(const std::vector<SavedReply>& replies, Document& document);

}  // namespace kiln::report
