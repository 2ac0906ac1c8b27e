// The frames between the daemon and a job, which may have been taken over by its input.

#include <google/protobuf/stubs/logging.h>
#include <sys/socket.h>

#include "proto/common/frames.h"
#include "server/job/job.h"
#include "server/job/worker.pb.h"
#include "tests/fuzz/require.h"

namespace kiln {
namespace {

constexpr uint64_t kMaxBytes = 8192;

struct Sockets {
  Sockets() {
    int ends[2];
    Require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "there is a socket pair");
    writer = UniqueFd(ends[0]);
    reader = UniqueFd(ends[1]);
  }

  UniqueFd writer;
  UniqueFd reader;
};

// Reads frames to the end of `bytes`, which must fit in a socket's buffer.
template <typename Message>
void ReadAll(std::string_view bytes, void (*use)(Message&)) {
  Sockets sockets;
  Require(send(sockets.writer.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) == std::ssize(bytes),
          "the input fits in the socket");
  sockets.writer = UniqueFd();
  Message message;
  absl::Status status;
  while ((status = ReadFrame(sockets.reader.get(), message, kMaxBytes)).ok()) use(message);
  Require(absl::IsUnavailable(status) || absl::IsDataLoss(status), "an error is a documented one");
}

void SendAgain(worker::JobEvent& event) {
  const Sockets sockets;
  worker::JobEvent again;
  Require(WriteFrame(sockets.writer.get(), event).ok() &&
              ReadFrame(sockets.reader.get(), again, event.ByteSizeLong()).ok() &&
              again.ByteSizeLong() == event.ByteSizeLong(),
          "an event that was read can be sent on");
}

void Check(v1::CompileRequest& request) {
  v1::Limits limits;
  limits.set_max_input_bytes(kMaxBytes);
  const absl::Status status = CheckRequest(request, limits);
  Require(!absl::IsInternal(status), "a bad request is the caller's fault");
  if (!status.ok()) return;
  Require(CountInputs(request, v1::Input::MODULE) == 1, "a checked request has one module");
  for (const v1::Input& input : request.inputs())
    Require(input.has_digest() && input.digest().size_bytes() <= kMaxBytes, "an input is bounded");
}

}  // namespace
}  // namespace kiln

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  // Protobuf logs each string that is not UTF-8.
  const google::protobuf::LogSilencer silencer;
  kiln::ReadAll({data, size}, kiln::SendAgain);
  kiln::ReadAll({data, size}, kiln::Check);
  return 0;
}
