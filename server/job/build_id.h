// The linker's hash of the running program.
#pragma once

#include <string>

namespace kiln {

// In hexadecimal. Empty if the program was linked without --build-id.
std::string OwnBuildId();

}  // namespace kiln
