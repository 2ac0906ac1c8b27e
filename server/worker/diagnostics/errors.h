// The ways in which a stage fails. A wrong request can never succeed, whatever its module, and
// becomes the call's status. A rejected module is an outcome, and its message a diagnostic.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "llvm/Support/FormatVariadic.h"
#include "proto/common/status.h"

namespace kiln {

template <typename... Arguments>
absl::Status WrongRequest(const char* format, Arguments&&... arguments) {
  return absl::InvalidArgumentError(
      llvm::formatv(format, std::forward<Arguments>(arguments)...).str());
}

template <typename... Arguments>
absl::Status Rejected(const char* format, Arguments&&... arguments) {
  return absl::FailedPreconditionError(
      llvm::formatv(format, std::forward<Arguments>(arguments)...).str());
}

// For an incremental compile: the module must be compiled whole. `reason` completes "it was
// compiled whole, since". It is counted by its words up to any colon, so the user's names follow
// one.
inline absl::Status Uncuttable(const llvm::Twine& reason) {
  return absl::UnimplementedError(reason.str());
}

// A rejection whose errors are already in the reply.
inline absl::Status RejectedAsReported() { return absl::FailedPreconditionError(""); }

}  // namespace kiln
