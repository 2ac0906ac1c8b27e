// Finds a program's file.
#pragma once

#include <filesystem>
#include <string>

namespace kiln {

// Both resolve links, and return an empty path if there is no such program.
std::filesystem::path ProgramAt(const std::filesystem::path& path);
// An empty entry of PATH is skipped.
std::filesystem::path ProgramOnPath(const std::string& name);

}  // namespace kiln
