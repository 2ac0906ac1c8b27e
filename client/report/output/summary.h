// `kiln report` for a terminal or a pull request. Each table has what most needs attention first.
#pragma once

#include "client/report/output/document.h"
#include "client/report/survey.h"

namespace kiln::report {

void Summarize(const Survey& build, Document& document);

}  // namespace kiln::report
