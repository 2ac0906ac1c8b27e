#include "server/daemon/access/tls.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "proto/common/status.h"
#include "proto/common/text_file.h"
#include "server/daemon/telemetry/log.h"

namespace kiln {
namespace {

absl::Status Unusable(const std::string& file, const char* wanted) {
  const char* cause = ERR_reason_error_string(ERR_peek_error());
  absl::Status status = absl::InvalidArgumentError(absl::StrCat(
      "cannot use ", file, " (", cause != nullptr ? cause : "unknown", "); it must hold ", wanted));
  ERR_clear_error();
  return status;
}

using Texts = Certificates::Texts;
using Time = std::chrono::system_clock::time_point;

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
  explicit RenewedCredentials(std::shared_ptr<const Certificates> certificates)
      : certificates_(std::move(certificates)) {}

  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            certificates_->texts().back().empty()
                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY,
            [](void* self, grpc_ssl_server_certificate_config** config) {
              *config = static_cast<RenewedCredentials*>(self)->ConfigIfChanged();
              return *config != nullptr ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                                        : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
            },
            this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  grpc_ssl_server_certificate_config* ConfigIfChanged() {
    Texts texts = certificates_->texts();
    if (texts == in_use_) return nullptr;
    in_use_ = std::move(texts);
    const auto& [cert, key, authorities] = in_use_;
    const grpc_ssl_pem_key_cert_pair pair = {.private_key = key.c_str(),
                                             .cert_chain = cert.c_str()};
    // gRPC insists on authorities, even where it asks for no certificate.
    return grpc_ssl_server_certificate_config_create(
        authorities.empty() ? cert.c_str() : authorities.c_str(), &pair, 1);
  }

  const std::shared_ptr<const Certificates> certificates_;
  Texts in_use_;
};

// Returns when the certificate expires.
absl::StatusOr<Time> CheckFiles(const TlsOptions& options) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> owner(SSL_CTX_new(TLS_server_method()),
                                                           SSL_CTX_free);
  SSL_CTX* context = owner.get();
  // Without this callback, OpenSSL would ask the terminal for a key's passphrase.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(context, options.cert.c_str()) != 1)
    return Unusable(options.cert, "a certificate in PEM, and no RSA key of under 2,048 bits");
  X509* certificate = SSL_CTX_get0_certificate(context);
  std::tm date = {};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &date);
  // The clock ends in 2262, and a certificate that is not to expire says 9999.
  const Time expiry = absl::ToChronoTime(absl::FromTM(date, absl::UTCTimeZone()));
  if (expiry < std::chrono::system_clock::now())
    return absl::InvalidArgumentError("the certificate in " + options.cert +
                                      " has expired; renew it");
  if (X509_check_purpose(certificate, X509_PURPOSE_SSL_SERVER, /*ca=*/0) != 1)
    return absl::InvalidArgumentError("the certificate in " + options.cert +
                                      " is not for a server; issue one with serverAuth");
  if (SSL_CTX_use_PrivateKey_file(context, options.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return Unusable(options.key,
                    "the certificate's key, in PEM and without a passphrase, and in a chain that "
                    "certificate must come first");
  }
  if (!options.client_ca.empty() &&
      SSL_CTX_load_verify_file(context, options.client_ca.c_str()) != 1)
    return Unusable(options.client_ca, "an authority's certificate in PEM");
  return expiry;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Certificates>> Certificates::Load(TlsOptions options) {
  std::unique_ptr<Certificates> certificates(new Certificates(std::move(options)));
  RETURN_IF_ERROR(certificates->Read().status());
  return certificates;
}

absl::Status Certificates::Reload() {
  const absl::StatusOr<bool> changed = Read();
  if (!changed.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("keeping the certificates from before: ", changed.status().message()));
  }
  if (*changed) LogInfo("reloaded the certificates");
  return absl::OkStatus();
}

Texts Certificates::texts() const {
  const MutexLock lock(mutex_);
  return texts_;
}

absl::StatusOr<bool> Certificates::Read() {
  ASSIGN_OR_RETURN(Texts found, ReadTexts(options_));
  if (found == texts() && std::chrono::system_clock::now() < expiry()) return false;
  ASSIGN_OR_RETURN(const Time expiry, CheckFiles(options_));
  ASSIGN_OR_RETURN(const Texts checked, ReadTexts(options_));
  if (checked != found)
    return absl::InvalidArgumentError("the TLS files changed while they were read; try again");
  const MutexLock lock(mutex_);
  texts_ = std::move(found);
  expiry_ = expiry;
  return true;
}

std::shared_ptr<grpc::ServerCredentials> ServerCredentialsFor(
    std::shared_ptr<const Certificates> certificates) {
  if (certificates == nullptr) return grpc::InsecureServerCredentials();
  return std::make_shared<RenewedCredentials>(std::move(certificates));
}

}  // namespace kiln
