// What a search gained, in words for a terminal.
#pragma once

#include <string>

#include "kiln/v1/response.pb.h"

namespace kiln {

// One line.
std::string SummarizeSearch(const v1::CompileResponse& response);

// A line for each function, with the settings that won and what each saved.
std::string ListWinners(const v1::Search& search);

}  // namespace kiln
