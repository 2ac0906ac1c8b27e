// Finds the code for RISC-V and AMDGPU in a file of any compiler's: an object, an archive, a linked
// image, an offload bundle, or a host's object or program that holds bundles. Thread-safe.
#pragma once

#include <filesystem>
#include <set>

#include "absl/status/statusor.h"
#include "client/binary/contents.h"

namespace kiln::binary {

// By its first bytes. It may still be for another target.
bool LooksLikeBinary(const std::filesystem::path& file);

// Empty if it has only other targets' code, or only debug information. With `listed`, it gives the
// instructions of those functions, and no frames.
absl::StatusOr<std::vector<Binary>> ReadBinaries(const std::filesystem::path& file,
                                                 const std::set<std::string>& listed = {});

}  // namespace kiln::binary
