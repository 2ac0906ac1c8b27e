// Reads the replies that `kiln compile --json` printed or kiln-cc saved.
//
//   <file>  ::= <reply>+ | "[" <reply> ("," <reply>)* "]"      UTF-8, with or without a mark
//   <reply> ::= a CompileResponse as proto3 JSON, with a formatVersion up to this release's
//
// kiln-cc adds the key objectSha256. Fields that a later release adds are ignored.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/v1/response.pb.h"

namespace kiln::report {

struct SavedReply {
  std::filesystem::path file;
  // The file's path within the folder that was named. Empty if it was named itself.
  std::string name_in_folder;
  v1::CompileResponse reply;
  // Of the object that kiln-cc saved it beside, or empty.
  std::string object_hash = {};
};

// `path` is a file, "-" or a folder. From a folder and those below it, this reads every
// *.kiln.json, or if there is none every *.json. It returns at least one reply, or fails.
absl::StatusOr<std::vector<SavedReply>> ReadReplies(const std::string& path);

// "gfx90a" or "riscv64".
std::string TargetName(const v1::CompileResponse& reply);

}  // namespace kiln::report
