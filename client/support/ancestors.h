// The processes that led to this one.
#pragma once

#include <filesystem>
#include <vector>

namespace kiln {

// The folder of each in /proc, the parent's first.
std::vector<std::filesystem::path> Ancestors();

}  // namespace kiln
