// A daemon's certificate, and the authorities whose clients it accepts.
#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>
#include <string>

#include "absl/status/status.h"

namespace kiln {

// Files, in PEM. Without a certificate there is no TLS.
struct TlsOptions {
  std::string cert;
  std::string key;
  std::string client_ca;
};

// gRPC would start with files that are wrong, and then fail every handshake.
absl::Status CheckTlsFiles(const TlsOptions& options);

// They take up changed files within a second, and keep the last good ones meanwhile.
std::shared_ptr<grpc::ServerCredentials> ServerCredentialsFor(const TlsOptions& options);

}  // namespace kiln
