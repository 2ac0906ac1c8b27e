#include "client/library/credentials.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "proto/common/environment.h"
#include "proto/common/status.h"
#include "proto/common/text_file.h"

namespace kiln {
namespace {

absl::StatusOr<std::string> Read(const std::string& given, const char* variable) {
  const std::string file = ExpandHome(given).value_or(given);
  // The error does not quote the path, which by a common mistake is the secret itself.
  if (access(file.c_str(), F_OK) != 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        variable, ": ", std::strerror(errno), "; give the path of a file, and not its contents"));
  }
  absl::StatusOr<std::string> text = ReadTextFile(file);
  if (text.ok()) return text;
  return absl::InvalidArgumentError(absl::StrCat(text.status().message(), "; check ", variable));
}

absl::StatusOr<std::string> ReadPem(const std::string& file, const char* variable,
                                    const std::string& label) {
  if (file.empty()) return "";
  ASSIGN_OR_RETURN(std::string text, Read(file, variable));
  if (text.find(label + "-----") != std::string::npos &&
      text.find("ENCRYPTED ") == std::string::npos)
    return text;
  return absl::InvalidArgumentError(
      absl::StrCat("'", file, "' holds no ", label, " in unencrypted PEM; check ", variable));
}

}  // namespace

ClientSettings WithEnvironment(ClientOptions options) {
  return {.server = options.server.empty() ? Environment("KILN_SERVER") : std::move(options.server),
          .retry_for = options.retry_for,
          .token_file = options.token_file.value_or(Environment("KILN_TOKEN_FILE")),
          .tls_ca = options.tls_ca.value_or(Environment("KILN_TLS_CA")),
          .tls_cert = options.tls_cert.value_or(Environment("KILN_TLS_CERT")),
          .tls_key = options.tls_key.value_or(Environment("KILN_TLS_KEY")),
          .allow_insecure =
              options.allow_insecure.value_or(ReadSwitch("KILN_ALLOW_INSECURE").value_or(false))};
}

absl::StatusOr<std::string> ReadToken(const ClientSettings& options, const Address& server) {
  if (options.token_file.empty()) return "";
  if (!server.IsLocal() && options.tls_ca.empty() && !options.allow_insecure) {
    return absl::InvalidArgumentError(
        absl::StrCat("will not send a token to ", server.ToString(),
                     " without TLS; set KILN_TLS_CA, or KILN_ALLOW_INSECURE=1"));
  }
  ASSIGN_OR_RETURN(const std::string text, Read(options.token_file, "KILN_TOKEN_FILE"));
  const std::vector<Line> lines = ContentLines(text);
  std::string token =
      lines.empty() ? "" : lines.front().text.substr(0, lines.front().text.find_first_of(" \t"));
  constexpr size_t kMaxBytes = 4096;
  if (IsAsciiWord(token) && token.size() <= kMaxBytes) return token;
  return absl::InvalidArgumentError(
      "'" + options.token_file +
      "' does not begin with a token, which is one word of printable ASCII; check KILN_TOKEN_FILE");
}

absl::StatusOr<TlsFiles> ReadTlsFiles(const ClientSettings& options) {
  if (options.tls_cert.empty() != options.tls_key.empty() ||
      (options.tls_ca.empty() && !options.tls_cert.empty())) {
    return absl::InvalidArgumentError(
        "a client's certificate needs KILN_TLS_CERT, KILN_TLS_KEY and KILN_TLS_CA; set all three");
  }
  TlsFiles files;
  ASSIGN_OR_RETURN(files.authorities, ReadPem(options.tls_ca, "KILN_TLS_CA", "CERTIFICATE"));
  ASSIGN_OR_RETURN(files.cert, ReadPem(options.tls_cert, "KILN_TLS_CERT", "CERTIFICATE"));
  ASSIGN_OR_RETURN(files.key, ReadPem(options.tls_key, "KILN_TLS_KEY", "PRIVATE KEY"));
  return files;
}

std::string ClientName() {
  std::array<char, HOST_NAME_MAX + 1> host = {};
  gethostname(host.data(), host.size() - 1);
  return absl::StrCat(geteuid(), "@", absl::CHexEscape(host.data()), "/", getpid());
}

}  // namespace kiln
