// An AMDGPU object lists its kernels in one note. The runtime drops notes that disagree, so a
// joined object must have one too.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace kiln {

// Takes and gives the bytes of .note sections, each of which holds a metadata note alone.
absl::StatusOr<std::string> MergeNotes(llvm::ArrayRef<llvm::StringRef> sections);

}  // namespace kiln
