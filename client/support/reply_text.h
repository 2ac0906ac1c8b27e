// A reply, as people and programs read it. Text for people is safe to show on a terminal.
#pragma once

#include <string>

#include "kiln/v1/response.pb.h"

namespace kiln {

// These two are as clang prints them, a line or more for each.
std::string FormatDiagnostics(const v1::CompileResponse& response);
std::string FormatRemarks(const v1::CompileResponse& response);

// Tables of times, sizes and registers.
std::string FormatStatistics(const v1::CompileResponse& response);

// proto3 JSON that ends in a newline. Fields are present even when they are zero.
std::string FormatJson(const google::protobuf::Message& message, bool one_line);

}  // namespace kiln
