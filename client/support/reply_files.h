// Writes what a reply holds to files.
#pragma once

#include <string>

#include "client/support/files.h"
#include "kiln/v1/response.pb.h"

namespace kiln {

// What kiln-cc adds to an object's name for the reply beside it.
inline constexpr char kReplySuffix[] = ".kiln.json";

// The key that kiln-cc adds to such a reply, so that it cannot stand for a later object.
inline constexpr char kObjectHashKey[] = "\"objectSha256\"";
// That key's value for the file at `path`, in hexadecimal.
absl::StatusOr<std::string> HashOfObject(const std::string& path);

// An output whose path is empty is not written.
struct OutputPaths {
  std::string main = {};
  std::string split_dwarf = {};
  std::string remarks_yaml = {};
};

// The main output goes last, so that a build tool which sees it can count on the others.
absl::Status WriteOutputs(const v1::CompileResponse& reply, const OutputPaths& paths,
                          Links links = Links::kFollow);

// The reply as --json prints it and `kiln report` reads it: without its outputs' bytes.
std::string FormatSavedReply(v1::CompileResponse reply, bool one_line);

}  // namespace kiln
