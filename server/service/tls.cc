#include "server/service/tls.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "proto/common/text_file.h"
#include "server/service/log.h"

namespace kiln {
namespace {

absl::Status Unusable(const std::string& file, const char* wanted) {
  const char* cause = ERR_reason_error_string(ERR_peek_error());
  absl::Status status = absl::InvalidArgumentError(absl::StrCat(
      "cannot use ", file, " (", cause != nullptr ? cause : "unknown", "); it must hold ", wanted));
  ERR_clear_error();
  return status;
}

// The certificate, the key and the authorities.
using Texts = std::array<std::string, 3>;

absl::StatusOr<Texts> ReadTexts(const TlsOptions& options) {
  Texts texts;
  ASSIGN_OR_RETURN(texts[0], ReadTextFile(options.cert));
  ASSIGN_OR_RETURN(texts[1], ReadTextFile(options.key));
  if (!options.client_ca.empty()) {
    ASSIGN_OR_RETURN(texts[2], ReadTextFile(options.client_ca));
  }
  return texts;
}

// gRPC's own FileWatcherCertificateProvider aborts the process if it finds a file empty, as one is
// for a moment while it is replaced. Its C interface asks before each handshake, under a lock.
class RenewedCredentials final : public grpc::ServerCredentials {
 public:
  explicit RenewedCredentials(TlsOptions options) : options_(std::move(options)) {}

  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            options_.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                       : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY,
            [](void* self, grpc_ssl_server_certificate_config** config) {
              *config = static_cast<RenewedCredentials*>(self)->ReadIfChanged();
              return *config != nullptr ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                                        : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
            },
            this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  grpc_ssl_server_certificate_config* ReadIfChanged() {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_read_) return nullptr;
    next_read_ = now + std::chrono::seconds(1);
    const absl::StatusOr<Texts> texts = ReadTexts(options_);
    if (texts.ok() && *texts == in_use_) return nullptr;
    const absl::Status status = texts.ok() ? CheckTlsFiles(options_) : texts.status();
    if (std::exchange(last_status_, status) != status && !status.ok())
      LogWarning(absl::StrCat("keeping the certificates from before: ", status.message()));
    if (!status.ok()) return nullptr;

    in_use_ = *texts;
    const auto& [cert, key, authorities] = in_use_;
    const grpc_ssl_pem_key_cert_pair pair = {.private_key = key.c_str(),
                                             .cert_chain = cert.c_str()};
    // gRPC insists on authorities, even where it asks for no certificate.
    return grpc_ssl_server_certificate_config_create(
        options_.client_ca.empty() ? cert.c_str() : authorities.c_str(), &pair, 1);
  }

  const TlsOptions options_;
  Texts in_use_;
  std::chrono::steady_clock::time_point next_read_;
  absl::Status last_status_;
};

}  // namespace

absl::Status CheckTlsFiles(const TlsOptions& options) {
  if (options.cert.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(ReadTexts(options).status());
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> owner(SSL_CTX_new(TLS_server_method()),
                                                           SSL_CTX_free);
  SSL_CTX* context = owner.get();
  // Or it would ask the terminal for a passphrase.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(context, options.cert.c_str()) != 1)
    return Unusable(options.cert, "a certificate in PEM");
  if (X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0)
    return absl::InvalidArgumentError("the certificate in " + options.cert +
                                      " has expired; renew it");
  if (SSL_CTX_use_PrivateKey_file(context, options.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return Unusable(options.key, "the certificate's key, in PEM and without a passphrase");
  }
  if (!options.client_ca.empty() &&
      SSL_CTX_load_verify_file(context, options.client_ca.c_str()) != 1)
    return Unusable(options.client_ca, "an authority's certificate in PEM");
  return absl::OkStatus();
}

std::shared_ptr<grpc::ServerCredentials> ServerCredentialsFor(const TlsOptions& options) {
  if (options.cert.empty()) return grpc::InsecureServerCredentials();
  return std::make_shared<RenewedCredentials>(options);
}

}  // namespace kiln
