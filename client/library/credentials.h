// What a client proves itself with, and what it trusts, as read from the files that its options
// name. No error holds any of their contents.
#pragma once

#include <string>

#include "kiln/client.h"
#include "proto/common/address.h"

namespace kiln {

// In PEM. Without authorities there is no TLS.
struct TlsFiles {
  std::string authorities;
  std::string cert;
  std::string key;
};

// ClientOptions, with nothing left to the environment.
struct ClientSettings {
  std::string server;
  std::chrono::milliseconds retry_for;
  std::string token_file;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  bool allow_insecure;
};

ClientSettings WithEnvironment(ClientOptions options);

// "" if there is none. Fails sooner than let it cross a network unencrypted.
absl::StatusOr<std::string> ReadToken(const ClientSettings& options, const Address& server);

absl::StatusOr<TlsFiles> ReadTlsFiles(const ClientSettings& options);

// For the header by which a server tells this process from others with its token.
std::string ClientName();

}  // namespace kiln
