// A status that tells the caller why it was turned away, and so that it may try again.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "proto/common/wire.h"

namespace kiln {

// `reason` is one of those in wire.h. The service sends it as a trailer.
inline absl::Status Refusal(absl::StatusCode code, const char* reason, const std::string& message) {
  absl::Status status(code, message);
  status.SetPayload(wire::kReasonTrailer, absl::Cord(reason));
  return status;
}

}  // namespace kiln
