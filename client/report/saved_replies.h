// Reads the replies that `kiln compile --json` printed or kiln-cc saved.
//
//   <file>  ::= <reply>+ | "[" <reply> ("," <reply>)* "]"      UTF-8, with or without a mark
//   <reply> ::= a CompileResponse as proto3 JSON, with a formatVersion up to this release's
//
// kiln-cc adds the key objectSha256. Fields that a later release adds are ignored.
#pragma once

#include "absl/status/statusor.h"
#include "client/report/module.h"

namespace kiln::report {

// `file` may be "-". It returns at least one reply, or fails.
absl::StatusOr<std::vector<Module>> ReadReplies(const std::filesystem::path& file);

// Whether a JSON file is meant as replies, as few in a build's folder are.
bool LooksLikeReplies(const std::filesystem::path& file);

}  // namespace kiln::report
