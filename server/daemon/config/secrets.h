// Reads the secret that signs the shared cache's entries.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace kiln {

// Any bytes, 32 or more. Of a text file, the space around the text does not count, so that copies
// which were saved in different ways are the same key.
absl::StatusOr<std::string> ReadSigningKey(const std::filesystem::path& file);

}  // namespace kiln
