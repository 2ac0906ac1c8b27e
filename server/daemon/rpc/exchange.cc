#include "server/daemon/rpc/exchange.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "proto/common/wire.h"
#include "server/job/job.h"

namespace kiln {

absl::Status Exchange::CheckCallerWaits() const {
  return context_.IsCancelled()
             ? absl::CancelledError("the caller cancelled, timed out, stalled or went away")
             : absl::OkStatus();
}

bool Exchange::Transfer(uint64_t bytes, const std::function<bool()>& transfer) {
  return watch_.During(context_, std::max<uint64_t>(bytes / wire::kChunkBytes, 1), transfer);
}

absl::Status UnaryExchange::ReceiveRequest(v1::CompileRequest& request) {
  if (Transfer(max_message_bytes_, [&] { return stream_.Read(&request); })) return absl::OkStatus();
  request.Clear();
  RETURN_IF_ERROR(CheckCallerWaits());
  return absl::InvalidArgumentError(
      absl::StrCat("no request came whole; send a CompileRequest of up to ",
                   FormatBytes(max_message_bytes_), ", or use CompileStream"));
}

absl::Status UnaryExchange::ReceiveUpload(const std::vector<int>& missing,
                                          v1::CompileRequest& request, const CancelCheck&) {
  if (missing.empty()) return absl::OkStatus();
  context().AddTrailingMetadata(wire::kMissingInputsTrailer, absl::StrJoin(missing, ","));
  return absl::FailedPreconditionError(absl::StrCat(
      "the server does not have '", request.inputs(missing.front()).name(), "'; send its bytes"));
}

void UnaryExchange::SendReply(v1::CompileResponse response) {
  Transfer(response.ByteSizeLong(), [&] { return stream_.Write(response); });
}

absl::Status StreamExchange::ReceiveRequest(v1::CompileRequest& request) {
  v1::CompileStreamRequest first;
  RETURN_IF_ERROR(Read(first));
  if (!first.has_request())
    return absl::InvalidArgumentError("a stream must begin with its request");
  request = std::move(*first.mutable_request());
  return absl::OkStatus();
}

absl::Status StreamExchange::ReceiveUpload(const std::vector<int>& missing,
                                           v1::CompileRequest& request,
                                           const CancelCheck& has_place) {
  v1::CompileStreamResponse prompt;
  prompt.mutable_upload()->mutable_inputs()->Add(missing.begin(), missing.end());
  Write(prompt);

  std::set<uint32_t> incomplete(missing.begin(), missing.end());
  v1::CompileStreamResponse progress;
  auto last_write = std::chrono::steady_clock::now();
  for (v1::CompileStreamRequest message; !incomplete.empty();) {
    RETURN_IF_ERROR(Read(message));
    RETURN_IF_ERROR(has_place());
    const auto& chunk = message.chunk();
    if (chunk.data().empty() || !incomplete.contains(chunk.input())) {
      return absl::InvalidArgumentError(
          "unexpected message; after the request, send only bytes of the listed inputs");
    }
    v1::Input& input = *request.mutable_inputs(static_cast<int>(chunk.input()));
    std::string& data = *input.mutable_data();
    data.reserve(input.digest().size_bytes());
    data += chunk.data();
    // An input that is too long fails its digest.
    if (data.size() >= input.digest().size_bytes()) incomplete.erase(chunk.input());
    progress.set_received_bytes(progress.received_bytes() + chunk.data().size());
    if (const auto now = std::chrono::steady_clock::now();
        now - last_write > std::chrono::seconds(1)) {
      last_write = now;
      Write(progress);
    }
  }
  return absl::OkStatus();
}

void StreamExchange::SendPhase(v1::Phase phase) {
  v1::CompileStreamResponse message;
  message.set_phase(phase);
  Write(message);
}

void StreamExchange::SendProgress(const v1::Progress& progress) {
  v1::CompileStreamResponse message;
  *message.mutable_progress() = progress;
  Write(message);
}

void StreamExchange::SendReply(v1::CompileResponse response) {
  const std::string bytes = v1::CompileResponse(std::move(response)).SerializeAsString();
  v1::CompileStreamResponse message;
  for (size_t sent = 0; sent < bytes.size(); sent += wire::kChunkBytes) {
    message.set_response_chunk(bytes.substr(sent, wire::kChunkBytes));
    if (!Write(message)) return;
  }
  // To end a call that the caller has not half-closed, gRPC resets its stream, and HAProxy then
  // drops whatever of the reply it still holds.
  if (context().client_metadata().contains(wire::kHalfClosesHeader)) {
    v1::CompileStreamRequest none;
    Transfer(wire::kChunkBytes, [&] { return stream_.Read(&none); });
  }
}

absl::Status StreamExchange::Read(v1::CompileStreamRequest& message) {
  if (Transfer(wire::kChunkBytes, [&] { return stream_.Read(&message); })) {
    // A request's fields wait for the check of the compiler's identity.
    return message.has_request() ? absl::OkStatus() : CheckAllKnown(message);
  }
  RETURN_IF_ERROR(CheckCallerWaits());
  return absl::InvalidArgumentError(
      "the stream ended early; send the request, and every byte of each listed input");
}

bool StreamExchange::Write(const v1::CompileStreamResponse& message) {
  return Transfer(wire::kChunkBytes, [&] { return stream_.Write(message); });
}

}  // namespace kiln
