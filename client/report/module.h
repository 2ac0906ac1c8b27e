// The code of one source, or one linked image, for one target.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/binary/contents.h"

namespace kiln::report {

struct Module {
  bool is_gpu() const;
  // A program, or a shared library, for a CPU.
  bool is_image() const { return contents && contents->is_linked && !is_gpu(); }
  bool is_bitcode() const { return contents && contents->is_bitcode; }

  // The binary, or else the reply.
  std::filesystem::path file;
  // Its path within the folder that was named, and then its name in an archive. Empty if it was
  // named itself.
  std::string name_in_folder;
  // Its name, target and functions, and all else that a saved reply adds.
  v1::CompileResponse reply;
  bool has_reply = false;
  // Of the object that kiln-cc saved the reply beside, or empty.
  std::string object_hash = {};
  // Absent if there is only a reply.
  std::optional<binary::Contents> contents = {};
  uint64_t hash = 0;
};

// Whether the build has an image, and also objects, whose functions are listed in place of its own.
bool IsBeforeLinking(const std::vector<Module>& modules);

// "gfx90a" or "riscv64".
std::string TargetName(const v1::CompileResponse& reply);

// The name under which the functions that LLVM has outlined count together, since their numbers
// change from build to build.
inline constexpr char kOutlinedName[] = "OUTLINED_FUNCTION_*";
bool IsOutlined(const std::string& name);

}  // namespace kiln::report
