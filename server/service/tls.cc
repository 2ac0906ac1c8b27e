#include "server/service/tls.h"

#include <grpcpp/security/tls_credentials_options.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "proto/common/text_file.h"

namespace kiln {
namespace {

absl::Status Unusable(const std::string& file, const char* wanted) {
  const char* cause = ERR_reason_error_string(ERR_peek_error());
  absl::Status status = absl::InvalidArgumentError(absl::StrCat(
      "cannot use ", file, " (", cause != nullptr ? cause : "unknown", "); it must hold ", wanted));
  ERR_clear_error();
  return status;
}

}  // namespace

absl::Status CheckTlsFiles(const TlsOptions& options) {
  if (options.cert.empty()) return absl::OkStatus();
  for (const std::string& file : {options.cert, options.key, options.client_ca}) {
    if (!file.empty()) RETURN_IF_ERROR(ReadTextFile(file).status());
  }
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
  constexpr unsigned kRefreshSeconds = 5;
  if (options.cert.empty()) return grpc::InsecureServerCredentials();
  grpc::experimental::TlsServerCredentialsOptions tls(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          options.key, options.cert, options.client_ca, kRefreshSeconds));
  tls.watch_identity_key_cert_pairs();
  if (!options.client_ca.empty()) {
    tls.watch_root_certs();
    tls.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(tls);
}

}  // namespace kiln
