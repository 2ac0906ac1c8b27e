// Reads one object or linked image for RISC-V or AMDGPU.
#pragma once

#include <set>

#include "absl/status/statusor.h"
#include "client/binary/contents.h"

namespace llvm::object {
class ELFObjectFileBase;
}

namespace kiln::binary {

// `listed` are the functions whose instructions are wanted, in place of frames. A failure's message
// follows the file's name.
absl::StatusOr<Binary> ReadElf(const llvm::object::ELFObjectFileBase& file,
                               const std::set<std::string>& listed);

}  // namespace kiln::binary
