// Kiln's client library: sends LLVM IR to a kilnd and returns its reply. It links no LLVM and
// exposes no gRPC. Requests and replies are the messages of kiln/v1/*.proto, whose comments are
// the contract.
//
//   kiln::v1::CompileRequest request;
//   request.add_inputs()->set_data(bitcode);
//   absl::StatusOr<kiln::v1::CompileResponse> reply = kiln::Client().Compile(request);
//   if (reply.ok() && reply->outcome() == kiln::v1::CompileResponse::COMPILED) {
//     Use(reply->outputs(0).data());
//   }
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "kiln/v1/service.pb.h"

namespace kiln {

struct ClientOptions {
  // "unix:PATH" or "HOST:PORT". If empty, $KILN_SERVER. If that is unset too, this user's private
  // daemon, which the client starts when it is needed and which exits when idle.
  std::string server = {};
  // How long to keep trying a server that is away, draining or of the wrong identity. A full
  // queue is tried until the call's timeout.
  std::chrono::milliseconds retry_for = std::chrono::seconds(2);

  // These name files. One that is not set is $KILN_TOKEN_FILE, $KILN_TLS_CA, $KILN_TLS_CERT or
  // $KILN_TLS_KEY, and "" is none, whatever the environment says.
  //
  // The token is the file's first word.
  std::optional<std::string> token_file = {};
  // The authorities, in PEM, that may sign a server's certificate. With it, HOST:PORT uses TLS.
  std::optional<std::string> tls_ca = {};
  // This client's certificate and its key, for a server that asks for one.
  std::optional<std::string> tls_cert = {};
  std::optional<std::string> tls_key = {};
  // Lets the token leave this machine without TLS. If not set, whether $KILN_ALLOW_INSECURE is 1.
  std::optional<bool> allow_insecure = {};
};

struct CallOptions {
  // For the whole call: retries, the queue and the job.
  std::chrono::milliseconds timeout = std::chrono::hours(1);
  // Cancels the call, from any thread.
  std::stop_token stop = {};
  // Told of each phase that a compile enters, on the thread that makes the call.
  std::function<void(v1::Phase)> on_phase = {};
  // Told in the same way how far a search has come.
  std::function<void(const v1::Progress&)> on_progress = {};
};

// Thread-safe. Calls share one connection, which is opened on first use and again when it fails,
// so keep one client for many calls. Copies share it too.
//
// A module that does not compile is an OK reply with an outcome. The errors are:
//
//   INVALID_ARGUMENT, UNIMPLEMENTED  The request or the address is wrong. The message says why.
//   UNAUTHENTICATED                  A token or a certificate, on either side, is missing or bad.
//   PERMISSION_DENIED                The call takes an administrator's right.
//   UNAVAILABLE                      No service could be reached or started.
//   ABORTED                          No server had the required compiler identity.
//   DEADLINE_EXCEEDED, CANCELLED     As the options asked. The server stops the job.
class Client {
 public:
  explicit Client(ClientOptions options = {});

  // Inputs and outputs may be of any size that the server allows; large ones go in chunks.
  absl::StatusOr<v1::CompileResponse> Compile(const v1::CompileRequest& request,
                                              const CallOptions& options = {}) const;

  // Compile on a thread of its own. The call may outlive the client. Destroying the future waits
  // for the call, so cancel one whose reply you no longer want.
  [[nodiscard]] std::future<absl::StatusOr<v1::CompileResponse>> CompileAsync(
      v1::CompileRequest request, CallOptions options = {}) const;

  absl::StatusOr<v1::Capabilities> GetCapabilities(const CallOptions& options = {}) const;

  // What kiln-cc keeps for direct hits. See the service Records.
  absl::StatusOr<v1::FindRecordsResponse> FindRecords(const v1::FindRecordsRequest& request,
                                                      const CallOptions& options = {}) const;
  absl::StatusOr<v1::Piece> FetchPiece(const v1::FetchPieceRequest& request,
                                       const CallOptions& options = {}) const;
  absl::Status StoreRecord(const v1::StoreRecordRequest& request,
                           const CallOptions& options = {}) const;
  absl::StatusOr<v1::CheckSnapshotResponse> CheckSnapshot(const v1::CheckSnapshotRequest& request,
                                                          const CallOptions& options = {}) const;

  // FAILED_PRECONDITION if the daemon has no cache.
  absl::StatusOr<v1::CacheStats> GetCacheStats(const CallOptions& options = {}) const;
  absl::StatusOr<v1::VerifyCacheResponse> VerifyCache(const CallOptions& options = {}) const;
  absl::StatusOr<v1::CheckSharedCacheResponse> CheckSharedCache(
      const CallOptions& options = {}) const;
  absl::Status ClearCache(const CallOptions& options = {}) const;

  // These two neither retry nor start a private daemon. Shutdown returns once the daemon has
  // finished its jobs.
  absl::StatusOr<v1::ServerStatus> GetStatus(const CallOptions& options = {}) const;
  absl::Status Shutdown(const CallOptions& options = {}) const;

 private:
  class Connection;
  std::shared_ptr<Connection> connection_;
};

}  // namespace kiln
