// Finds a program's file.
#pragma once

#include <filesystem>
#include <string>

namespace kiln {

// All resolve links, and return an empty path if there is no such program.
std::filesystem::path ProgramAt(const std::filesystem::path& path);
// An empty entry of PATH is skipped.
std::filesystem::path ProgramOnPath(const std::string& name);
// For Kiln's own programs: the one beside the running program comes first.
std::filesystem::path ProgramBesideOrOnPath(const std::string& name);

}  // namespace kiln
