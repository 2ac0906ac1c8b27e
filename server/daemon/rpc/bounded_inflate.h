// gRPC 1.51 unpacks all of a compressed message before it checks the size, and 1 MiB of gzip can
// hold 1 GiB. It has no setting for this, so the linker puts a check in front of its function.
#pragma once

#include <cstdint>

namespace kiln {

// For the whole process. Call it before the server starts, with the server's own limit.
void LimitInflatedMessages(uint64_t max_bytes);

}  // namespace kiln
