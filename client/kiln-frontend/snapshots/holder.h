// Leaves a copy of this process behind as a snapshot, which forks for each job that connects.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "proto/common/unique_fd.h"

namespace kiln::frontend {

std::vector<int> OpenDescriptors();

// When memory runs out, this process and its forks go first.
void BecomeExpendable();

// What a snapshot of this process would hold, if it shared nothing.
uint64_t OwnMemoryBytes();

// Returns nothing in this process, at once. Returns a connection in each fork of the snapshot.
//
// The snapshot belongs to no job: it has no parent, terminal or standard streams, and has closed
// `of_job`. It ends once the socket at `path` is gone, or has not been touched for `idle`.
UniqueFd LeaveSnapshot(UniqueFd listener, const std::string& path, std::chrono::milliseconds idle,
                       const std::vector<int>& of_job);

}  // namespace kiln::frontend
