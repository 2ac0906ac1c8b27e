#include "server/service/compiler_service.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "proto/common/wire.h"
#include "server/service/grpc_status.h"

namespace kiln {
namespace {

using Stream = CompilerService::Stream;

absl::Status CallerLeft() {
  return absl::CancelledError("the caller cancelled, timed out or went away");
}

Patience WhileCallerWaits(const grpc::ServerContext& context) {
  return [&context] { return context.IsCancelled() ? CallerLeft() : absl::OkStatus(); };
}

absl::Status RefuseUpload(const std::vector<int>& missing, const v1::CompileRequest& request) {
  if (missing.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the server does not have '", request.inputs(missing.front()).name(), "'; send its bytes"));
}

absl::Status ReceiveUpload(const grpc::ServerContext& context, Stream& stream,
                           const std::vector<int>& missing, v1::CompileRequest& request) {
  v1::CompileStreamResponse prompt;
  prompt.mutable_upload()->mutable_inputs()->Add(missing.begin(), missing.end());
  stream.Write(prompt);

  std::set<uint32_t> incomplete(missing.begin(), missing.end());
  for (v1::CompileStreamRequest message; !incomplete.empty();) {
    if (!stream.Read(&message)) {
      return context.IsCancelled()
                 ? CallerLeft()
                 : absl::InvalidArgumentError(
                       "the stream ended early; send every byte of each listed input");
    }
    const auto& chunk = message.chunk();
    if (!message.has_chunk() || !incomplete.contains(chunk.input())) {
      return absl::InvalidArgumentError(
          "unexpected message; after the request, send only chunks of the listed inputs");
    }
    v1::Input& input = *request.mutable_inputs(static_cast<int>(chunk.input()));
    std::string& data = *input.mutable_data();
    data.reserve(input.digest().size_bytes());
    data += chunk.data();
    // An input that is too long fails its digest.
    if (data.size() >= input.digest().size_bytes()) incomplete.erase(chunk.input());
  }
  return absl::OkStatus();
}

void SendInChunks(Stream& stream, const std::string& bytes) {
  v1::CompileStreamResponse message;
  for (size_t sent = 0; sent < bytes.size(); sent += wire::kChunkBytes) {
    message.set_response_chunk(bytes.substr(sent, wire::kChunkBytes));
    if (!stream.Write(message)) return;
  }
}

}  // namespace

grpc::Status CompilerService::Compile(grpc::ServerContext* context,
                                      const v1::CompileRequest* request,
                                      v1::CompileResponse* response) {
  auto result =
      dispatcher_.Compile(*request, RefuseUpload,
                          {.patience = WhileCallerWaits(*context), .on_phase = [](v1::Phase) {}});
  if (result.ok()) *response = *std::move(result);
  return ToGrpc(result.status(), *context);
}

grpc::Status CompilerService::CompileStream(grpc::ServerContext* context, Stream* stream) {
  v1::CompileStreamRequest first;
  if (!stream->Read(&first) || !first.has_request()) {
    return {grpc::INVALID_ARGUMENT, "a stream must begin with its request"};
  }
  const auto upload = [&](const std::vector<int>& missing, v1::CompileRequest& request) {
    return ReceiveUpload(*context, *stream, missing, request);
  };
  const auto report = [&](v1::Phase phase) {
    v1::CompileStreamResponse message;
    message.set_phase(phase);
    stream->Write(message);
  };
  const auto result =
      dispatcher_.Compile(std::move(*first.mutable_request()), upload,
                          {.patience = WhileCallerWaits(*context), .on_phase = report});
  if (result.ok()) SendInChunks(*stream, result->SerializeAsString());
  return ToGrpc(result.status(), *context);
}

grpc::Status CompilerService::GetCapabilities(grpc::ServerContext*,
                                              const v1::GetCapabilitiesRequest*,
                                              v1::Capabilities* capabilities) {
  *capabilities = dispatcher_.capabilities();
  return grpc::Status::OK;
}

}  // namespace kiln
