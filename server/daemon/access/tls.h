// A daemon's certificate, and the authorities whose clients it accepts.
#pragma once

#include <grpcpp/security/server_credentials.h>

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/common/mutex.h"

namespace kiln {

// Files, in PEM. Without a certificate there is no TLS.
struct TlsOptions {
  std::string cert;
  std::string key;
  std::string client_ca;
};

// The last good contents of those files. Thread-safe, but Reload is for one thread.
class Certificates {
 public:
  // The certificate, the key and the authorities.
  using Texts = std::array<std::string, 3>;

  // gRPC would start with files that are wrong, and then fail every handshake.
  static absl::StatusOr<std::unique_ptr<Certificates>> Load(TlsOptions options);

  // Takes up files that have changed, or returns what is wrong with them.
  absl::Status Reload();

  Texts texts() const;
  // Of the daemon's own certificate.
  std::chrono::system_clock::time_point expiry() const { return expiry_; }

 private:
  explicit Certificates(TlsOptions options) : options_(std::move(options)) {}
  // Says whether they had changed.
  absl::StatusOr<bool> Read();

  const TlsOptions options_;
  mutable Mutex mutex_;
  Texts texts_ KILN_GUARDED_BY(mutex_);
  std::atomic<std::chrono::system_clock::time_point> expiry_;
};

// Each handshake uses the certificates as they are then. With null, there is no TLS.
std::shared_ptr<grpc::ServerCredentials> ServerCredentialsFor(
    std::shared_ptr<const Certificates> certificates);

}  // namespace kiln
