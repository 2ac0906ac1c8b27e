// Tells whether a compiler is the very build of clang that kiln-frontend holds. An equal version
// does not make a vendor's clang the same.
#pragma once

#include <filesystem>
#include <optional>

#include "client/support/local.h"

namespace kiln::cc {

// Why kiln-frontend cannot stand in for the program, whose links are resolved.
std::optional<Local> WhyNotLinked(const std::filesystem::path& compiler);

}  // namespace kiln::cc
