// The processes that led to this one.
#pragma once

#include <filesystem>
#include <vector>

namespace kiln {

// The folder of each in /proc, the parent's first.
std::vector<std::filesystem::path> Ancestors();

// A number from the "stat" file in such a folder, counted as in proc(5). 0 if it cannot be read.
int64_t StatField(const std::filesystem::path& process, int number);

}  // namespace kiln
