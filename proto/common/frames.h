// Messages and descriptors over the stream sockets between a program and its child: the daemon and
// its workers, or a client and kiln-frontend.
//
//   <frame>  ::= <length> <body>
//   <length> ::= uint32      The size of <body>, in this machine's byte order.
//   <body>   ::= one message, serialised
//
// A closed socket is UNAVAILABLE, and a frame that makes no sense is DATA_LOSS.
#pragma once

#include <google/protobuf/message_lite.h>

#include <chrono>
#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "proto/common/unique_fd.h"

namespace kiln {

// The descriptor on which the child finds its control socket.
inline constexpr int kControlFd = 3;

// Says whether to go on waiting: an error ends the wait and becomes its result. Waits ask it
// every kCancelCheckInterval, since gRPC's synchronous API reports a cancellation only when asked.
using CancelCheck = std::function<absl::Status()>;
inline constexpr std::chrono::milliseconds kCancelCheckInterval{25};

// Without `check_cancelled`, these wait for as long as it takes.
absl::Status WriteFrame(int socket, const google::protobuf::MessageLite& message,
                        const CancelCheck& check_cancelled = nullptr);
absl::Status ReadFrame(int socket, google::protobuf::MessageLite& message, uint64_t max_bytes,
                       const CancelCheck& check_cancelled = nullptr);

absl::Status SendDescriptor(int socket, int descriptor);
absl::StatusOr<UniqueFd> ReceiveDescriptor(int socket);

}  // namespace kiln
