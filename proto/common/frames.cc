#include "proto/common/frames.h"

#include <poll.h>
#include <sys/socket.h>

#include <cstring>
#include <memory>

#include "proto/common/status.h"

namespace kiln {
namespace {

absl::Status Closed() { return absl::UnavailableError("the other end closed the socket"); }

// Calls `step(offset)`, a send or recv that never blocks, until `size` bytes have moved.
template <typename Step>
absl::Status Transfer(int socket, short event, size_t size, const CancelCheck& check_cancelled,
                      Step step) {
  for (size_t done = 0; done < size;) {
    if (const ssize_t moved = step(done); moved > 0) {
      done += moved;
    } else if (moved == 0 || errno != EAGAIN) {
      return Closed();
    } else {
      if (check_cancelled) RETURN_IF_ERROR(check_cancelled());
      pollfd waited = {.fd = socket, .events = event, .revents = 0};
      poll(&waited, 1, check_cancelled ? static_cast<int>(kCancelCheckInterval.count()) : -1);
    }
  }
  return absl::OkStatus();
}

absl::Status Receive(int socket, void* data, size_t size, const CancelCheck& check_cancelled) {
  return Transfer(socket, POLLIN, size, check_cancelled, [&](size_t done) {
    return recv(socket, static_cast<char*>(data) + done, size - done, MSG_DONTWAIT);
  });
}

// One byte of data, with room for one descriptor beside it.
struct DescriptorMessage {
  DescriptorMessage() {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof(control);
  }

  char byte = 0;
  iovec data = {.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header = {};
};

}  // namespace

absl::Status WriteFrame(int socket, const google::protobuf::MessageLite& message,
                        const CancelCheck& check_cancelled) {
  const auto length = static_cast<uint32_t>(message.ByteSizeLong());
  const size_t size = sizeof(length) + length;
  const auto frame = std::make_unique_for_overwrite<uint8_t[]>(size);
  std::memcpy(frame.get(), &length, sizeof(length));
  message.SerializeWithCachedSizesToArray(frame.get() + sizeof(length));
  return Transfer(socket, POLLOUT, size, check_cancelled, [&](size_t done) {
    return send(socket, frame.get() + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

absl::Status ReadFrame(int socket, google::protobuf::MessageLite& message, uint64_t max_bytes,
                       const CancelCheck& check_cancelled) {
  uint32_t length = 0;
  RETURN_IF_ERROR(Receive(socket, &length, sizeof(length), check_cancelled));
  if (length > max_bytes) return absl::DataLossError("a frame is too large");
  const auto body = std::make_unique_for_overwrite<char[]>(length);
  RETURN_IF_ERROR(Receive(socket, body.get(), length, check_cancelled));
  if (!message.ParseFromArray(body.get(), static_cast<int>(length))) {
    return absl::DataLossError("a frame is malformed");
  }
  return absl::OkStatus();
}

absl::Status SendDescriptor(int socket, int descriptor) {
  DescriptorMessage message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(descriptor));
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof(descriptor));
  return sendmsg(socket, &message.header, MSG_NOSIGNAL) == 1 ? absl::OkStatus() : Closed();
}

absl::StatusOr<UniqueFd> ReceiveDescriptor(int socket) {
  DescriptorMessage message;
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC)) != 1) return Closed();
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  if (rights == nullptr) return absl::DataLossError("a descriptor is missing");
  int descriptor = -1;
  std::memcpy(&descriptor, CMSG_DATA(rights), sizeof(descriptor));
  return UniqueFd(descriptor);
}

}  // namespace kiln
