// The server's side of one compile call, in the two forms that the wire has. Every read and write
// is under the StallWatch. For the call's own thread.
#pragma once

#include "absl/status/status.h"
#include "kiln/v1/service.grpc.pb.h"
#include "proto/common/frames.h"
#include "server/daemon/rpc/stall_watch.h"

namespace kiln {

class Exchange {
 public:
  Exchange(grpc::ServerContext& context, StallWatch& watch) : context_(context), watch_(watch) {}
  virtual ~Exchange() = default;

  // These are called in this order. ReceiveUpload is an Uploader; see dispatcher.h.
  virtual absl::Status ReceiveRequest(v1::CompileRequest& request) = 0;
  virtual absl::Status ReceiveUpload(const std::vector<int>& missing, v1::CompileRequest& request,
                                     const CancelCheck& has_place) = 0;
  virtual void SendPhase(v1::Phase phase) = 0;
  virtual void SendProgress(const v1::Progress& progress) = 0;
  virtual void SendReply(v1::CompileResponse response) = 0;

  // A CancelCheck, for any thread.
  absl::Status CheckCallerWaits() const;

  grpc::ServerContext& context() const { return context_; }

 protected:
  // One read or write of up to `bytes`.
  bool Transfer(uint64_t bytes, const std::function<bool()>& transfer);

 private:
  grpc::ServerContext& context_;
  StallWatch& watch_;
};

// Compile. gRPC's plain unary handler would read the request before its token is checked, and would
// wait without limit for a caller that does not read its reply.
class UnaryExchange final : public Exchange {
 public:
  using Stream = grpc::ServerUnaryStreamer<v1::CompileRequest, v1::CompileResponse>;

  UnaryExchange(grpc::ServerContext& context, Stream& stream, StallWatch& watch,
                uint64_t max_message_bytes)
      : Exchange(context, watch), stream_(stream), max_message_bytes_(max_message_bytes) {}

  absl::Status ReceiveRequest(v1::CompileRequest& request) override;
  absl::Status ReceiveUpload(const std::vector<int>& missing, v1::CompileRequest& request,
                             const CancelCheck& has_place) override;
  void SendPhase(v1::Phase) override {}
  void SendProgress(const v1::Progress&) override {}
  void SendReply(v1::CompileResponse response) override;

 private:
  Stream& stream_;
  const uint64_t max_message_bytes_;
};

// CompileStream.
class StreamExchange final : public Exchange {
 public:
  using Stream = grpc::ServerReaderWriter<v1::CompileStreamResponse, v1::CompileStreamRequest>;

  StreamExchange(grpc::ServerContext& context, Stream& stream, StallWatch& watch)
      : Exchange(context, watch), stream_(stream) {}

  absl::Status ReceiveRequest(v1::CompileRequest& request) override;
  absl::Status ReceiveUpload(const std::vector<int>& missing, v1::CompileRequest& request,
                             const CancelCheck& has_place) override;
  void SendPhase(v1::Phase phase) override;
  void SendProgress(const v1::Progress& progress) override;
  void SendReply(v1::CompileResponse response) override;

 private:
  absl::Status Read(v1::CompileStreamRequest& message);
  bool Write(const v1::CompileStreamResponse& message);

  Stream& stream_;
};

}  // namespace kiln
