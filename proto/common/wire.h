// Values from service.proto's comments that both ends of the wire need.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::wire {

// CompileResponse.format_version: what a daemon writes, and the newest that a client reads.
inline constexpr uint32_t kReplyFormatVersion = 1;

inline constexpr size_t kChunkBytes = 1 << 20;
inline constexpr size_t kMaxRecordBytes = 4 << 20;
// For uploads over TCP. At 20 KB/s, the server still answers one before a client would ping it.
inline constexpr size_t kTcpChunkBytes = 64 << 10;

inline constexpr char kAuthorizationHeader[] = "authorization";
inline constexpr char kBearer[] = "Bearer ";
inline constexpr char kClientHeader[] = "kiln-client";
// On CompileStream: the caller half-closes after its upload, so the server may wait for that.
inline constexpr char kHalfClosesHeader[] = "kiln-half-closes";
inline constexpr char kRequestIdHeader[] = "x-request-id";
inline constexpr char kRequestIdTrailer[] = "kiln-request-id";

// Comes with FAILED_PRECONDITION, and lists the inputs to upload.
inline constexpr char kMissingInputsTrailer[] = "kiln-missing-inputs";

// The trailer that says why a server turned a call away, and its values.
inline constexpr char kReasonTrailer[] = "kiln-reason";
inline constexpr char kQueueFull[] = "queue-full";
inline constexpr char kDraining[] = "draining";
inline constexpr char kNoWorker[] = "no-worker";
inline constexpr char kCompilerIdentity[] = "compiler-identity";

}  // namespace kiln::wire
