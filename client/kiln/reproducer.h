// A request saved to a file, inputs and all, so that anyone can run it again.
//
//   <reproducer> ::= "kiln reproducer " <version> "\n" <body>
//   <version>    ::= "1"      In decimal. A reader takes every version up to its own.
//   <body>       ::= a serialised kiln.v1.CompileRequest, each input with its digest and data
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "kiln/v1/request.pb.h"

namespace kiln {

absl::Status SaveReproducer(const std::string& path, v1::CompileRequest request);
absl::StatusOr<v1::CompileRequest> LoadReproducer(const std::string& path);

}  // namespace kiln
