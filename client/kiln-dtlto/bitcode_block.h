// Edits the records of one block inside a bitcode file's module block, and copies the rest
// untouched. That is safe for a ThinLTO index, which holds no offsets into itself.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace kiln::dtlto {

struct Record {
  unsigned code = 0;
  std::vector<uint64_t> values;
};

absl::Status EditBlock(std::string& file, unsigned block_id,
                       const std::function<void(std::vector<Record>&)>& edit);

}  // namespace kiln::dtlto
