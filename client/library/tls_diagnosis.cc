#include "client/library/tls_diagnosis.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "client/library/http2.h"
#include "proto/common/unique_fd.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

enum class End { kDone, kRefused, kClosed, kSilent };

// OpenSSL's own socket calls would raise SIGPIPE, and know no deadline, so it works on buffers.
class Conversation {
 public:
  explicit Conversation(SSL* ssl) : ssl_(ssl) {
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  }

  bool Connect(const Address& server) {
    addrinfo wanted = {};
    wanted.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (getaddrinfo(server.BareHost().c_str(), std::to_string(server.port).c_str(), &wanted,
                    &found) != 0) {
      return false;
    }
    const absl::Cleanup free_found = [&] { freeaddrinfo(found); };
    deadline_ = Clock::now() + std::chrono::seconds(2);
    for (const addrinfo* next = found; next != nullptr; next = next->ai_next) {
      socket_ = UniqueFd(socket(next->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      if ((connect(socket_.get(), next->ai_addr, next->ai_addrlen) == 0 || errno == EINPROGRESS) &&
          Await(POLLOUT) == POLLOUT) {
        return true;
      }
    }
    return false;
  }

  // Repeats an OpenSSL call until it has what it needs from the server.
  End Run(const std::function<int()>& call) {
    std::array<char, 16384> bytes;
    while (true) {
      const int error = SSL_get_error(ssl_, call());
      for (int size; (size = BIO_read(SSL_get_wbio(ssl_), bytes.data(), bytes.size())) > 0;)
        send(socket_.get(), bytes.data(), size, MSG_NOSIGNAL);
      if (error != SSL_ERROR_WANT_READ) return error == SSL_ERROR_NONE ? End::kDone : End::kRefused;
      if (Await(POLLIN) == 0) return End::kSilent;
      const ssize_t size = read(socket_.get(), bytes.data(), bytes.size());
      if (size <= 0) return End::kClosed;
      BIO_write(SSL_get_rbio(ssl_), bytes.data(), static_cast<int>(size));
    }
  }

 private:
  int Await(int16_t event) const {
    pollfd waited = {.fd = socket_.get(), .events = event, .revents = 0};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    if (left.count() > 0) poll(&waited, 1, static_cast<int>(left.count()));
    return waited.revents;
  }

  SSL* ssl_;
  UniqueFd socket_;
  Clock::time_point deadline_;
};

template <typename... Parts>
absl::Status Refused(const Parts&... parts) {
  return absl::UnauthenticatedError(absl::StrCat(parts...));
}

absl::Status LoadFiles(SSL_CTX* context, const ClientSettings& options) {
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_load_verify_file(context, options.tls_ca.c_str()) != 1)
    return Refused("'", options.tls_ca, "' holds no usable certificate; check KILN_TLS_CA");
  if (!options.tls_cert.empty() &&
      (SSL_CTX_use_certificate_chain_file(context, options.tls_cert.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(context, options.tls_key.c_str(), SSL_FILETYPE_PEM) != 1 ||
       SSL_CTX_check_private_key(context) != 1)) {
    return Refused("'", options.tls_cert, "' and '", options.tls_key,
                   "' are not a certificate and its key; check KILN_TLS_CERT and KILN_TLS_KEY");
  }
  return absl::OkStatus();
}

absl::Status BlameServer(const std::string& server, int64_t verdict) {
  const char* remedy = "set KILN_TLS_CA to the authority that signed it";
  if (verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID)
    remedy = "have it renewed, or check this machine's clock";
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
    remedy = "call the server by a name that its certificate has";
  return Refused("the certificate of ", server, " is not trusted (",
                 X509_verify_cert_error_string(verdict), "); ", remedy);
}

absl::Status BlameClient(const std::string& server, const X509* cert, const std::string& file) {
  if (cert == nullptr)
    return Refused(server, " needs a client's certificate; set KILN_TLS_CERT and KILN_TLS_KEY");
  return Refused(server, " refused the certificate in '", file, "'",
                 X509_cmp_current_time(X509_get0_notAfter(cert)) < 0
                     ? ", which has expired; renew it"
                     : "; use one from an authority in its --tls-client-ca");
}

}  // namespace

absl::Status DiagnoseTls(const Address& server, const ClientSettings& options) {
  SSL_CTX* context = SSL_CTX_new(TLS_client_method());
  SSL* ssl = nullptr;
  const absl::Cleanup free_all = [&] {
    SSL_free(ssl);
    SSL_CTX_free(context);
    ERR_clear_error();
  };
  if (context == nullptr) return absl::OkStatus();
  if (absl::Status loaded = LoadFiles(context, options); !loaded.ok()) return loaded;
  ssl = SSL_new(context);
  if (ssl == nullptr) return absl::OkStatus();

  const std::string host = server.BareHost();
  SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
  SSL_set1_host(ssl, host.c_str());
  SSL_set_tlsext_host_name(ssl, host.c_str());
  constexpr unsigned char kHttp2[] = {2, 'h', '2'};
  SSL_set_alpn_protos(ssl, kHttp2, sizeof(kHttp2));
  bool asked_for_cert = false;
  SSL_set_cert_cb(
      ssl, [](SSL*, void* asked) -> int { return *static_cast<bool*>(asked) = true; },
      &asked_for_cert);

  Conversation conversation(ssl);
  if (!conversation.Connect(server)) return absl::OkStatus();
  ERR_clear_error();
  End end = conversation.Run([&] { return SSL_connect(ssl); });
  const std::string name = server.ToString();
  if (const int64_t verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK)
    return BlameServer(name, verdict);
  if (end == End::kRefused && ERR_GET_REASON(ERR_peek_error()) == SSL_R_WRONG_VERSION_NUMBER)
    return Refused(name, " does not speak TLS; unset KILN_TLS_CA, or give kilnd --tls-cert");
  if (!asked_for_cert) return absl::OkStatus();

  // In TLS 1.3 the server judges the client after the client has finished. If it is content, it
  // answers HTTP/2's opening.
  if (end == End::kDone) {
    SSL_write(ssl, kHttp2Opening.data(), kHttp2Opening.size());
    char answer = 0;
    end = conversation.Run([&] { return SSL_read(ssl, &answer, 1); });
  }
  if (end == End::kDone || end == End::kSilent) return absl::OkStatus();
  return BlameClient(name, SSL_get_certificate(ssl), options.tls_cert);
}

}  // namespace kiln
