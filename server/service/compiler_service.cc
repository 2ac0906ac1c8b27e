#include "server/service/compiler_service.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/common/status.h"
#include "proto/common/wire.h"
#include "server/job/job.h"
#include "server/service/grpc_status.h"

namespace kiln {
namespace {

absl::Status CallerLeft() {
  return absl::CancelledError("the caller cancelled, timed out, stalled or went away");
}

Patience WhileCallerWaits(const grpc::ServerContext& context) {
  return [&context] { return context.IsCancelled() ? CallerLeft() : absl::OkStatus(); };
}

// The server's side of one CompileStream call.
class StreamCall {
 public:
  StreamCall(grpc::ServerContext& context, CompilerService::Stream& stream, StallWatch& watch)
      : context_(context), stream_(stream), watch_(watch) {}

  absl::Status Read(v1::CompileStreamRequest& message) {
    if (watch_.During(context_, [&] { return stream_.Read(&message); })) {
      // A request's fields wait for the check of the compiler's identity.
      return message.has_request() ? absl::OkStatus() : CheckAllKnown(message);
    }
    return context_.IsCancelled() ? CallerLeft()
                                  : absl::InvalidArgumentError(
                                        "the stream ended early; send the request, and every byte "
                                        "of each listed input");
  }

  absl::Status ReceiveUpload(const std::vector<int>& missing, v1::CompileRequest& request) {
    v1::CompileStreamResponse prompt;
    prompt.mutable_upload()->mutable_inputs()->Add(missing.begin(), missing.end());
    Write(prompt);

    std::set<uint32_t> incomplete(missing.begin(), missing.end());
    for (v1::CompileStreamRequest message; !incomplete.empty();) {
      RETURN_IF_ERROR(Read(message));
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
    }
    return absl::OkStatus();
  }

  void SendPhase(v1::Phase phase) {
    v1::CompileStreamResponse message;
    message.set_phase(phase);
    Write(message);
  }

  void SendInChunks(const std::string& bytes) {
    v1::CompileStreamResponse message;
    for (size_t sent = 0; sent < bytes.size(); sent += wire::kChunkBytes) {
      message.set_response_chunk(bytes.substr(sent, wire::kChunkBytes));
      if (!Write(message)) return;
    }
  }

 private:
  bool Write(const v1::CompileStreamResponse& message) {
    return watch_.During(context_, [&] { return stream_.Write(message); });
  }

  grpc::ServerContext& context_;
  CompilerService::Stream& stream_;
  StallWatch& watch_;
};

}  // namespace

grpc::Status CompilerService::Compile(grpc::ServerContext* context,
                                      const v1::CompileRequest* request,
                                      v1::CompileResponse* response) {
  const auto refuse_upload = [&](const std::vector<int>& missing, const v1::CompileRequest& job) {
    if (missing.empty()) return absl::OkStatus();
    context->AddTrailingMetadata(wire::kMissingInputsTrailer, absl::StrJoin(missing, ","));
    return absl::FailedPreconditionError(absl::StrCat(
        "the server does not have '", job.inputs(missing.front()).name(), "'; send its bytes"));
  };
  auto result =
      dispatcher_.Compile(*request, refuse_upload,
                          {.patience = WhileCallerWaits(*context), .on_phase = [](v1::Phase) {}});
  if (result.ok()) response->Swap(&*result);
  return ToGrpc(result.status(), *context);
}

grpc::Status CompilerService::CompileStream(grpc::ServerContext* context, Stream* stream) {
  StreamCall call(*context, *stream, stall_watch_);
  v1::CompileStreamRequest first;
  if (const absl::Status read = call.Read(first); !read.ok()) return ToGrpc(read, *context);
  if (!first.has_request()) return {grpc::INVALID_ARGUMENT, "a stream must begin with its request"};

  auto result = dispatcher_.Compile(std::move(*first.mutable_request()),
                                    std::bind_front(&StreamCall::ReceiveUpload, &call),
                                    {.patience = WhileCallerWaits(*context),
                                     .on_phase = std::bind_front(&StreamCall::SendPhase, &call)});
  if (!result.ok()) return ToGrpc(result.status(), *context);
  const std::string bytes = v1::CompileResponse(*std::move(result)).SerializeAsString();
  // Until the caller has it, the reply counts against the queue, and a drain waits for it.
  const auto held = queue_.Hold(bytes.size());
  call.SendInChunks(bytes);
  return grpc::Status::OK;
}

grpc::Status CompilerService::GetCapabilities(grpc::ServerContext*,
                                              const v1::GetCapabilitiesRequest*,
                                              v1::Capabilities* capabilities) {
  *capabilities = dispatcher_.capabilities();
  return grpc::Status::OK;
}

}  // namespace kiln
