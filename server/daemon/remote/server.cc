#include "server/daemon/remote/server.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "proto/common/address.h"
#include "proto/common/file_io.h"
#include "proto/common/status.h"
#include "proto/common/text_file.h"

namespace kiln::remote {

absl::StatusOr<Url> Url::Parse(const std::string& text, const std::string& form) {
  if (RE2::PartialMatch(text, "://[^@]*:.*@")) {
    return absl::InvalidArgumentError(
        "the URL holds a password, which others could read in the process list; put it in "
        "--shared-cache-password-file");
  }
  Url url;
  std::string port;
  const RE2 pattern(R"((\w+)://(?:([\w.+@-]+)@)?([\w.-]+|\[[[:xdigit:]:.]+\])(?::(\d+))?)"
                    R"(((?:/[\w.~+=,%-]+)*)/*)");
  if (!RE2::FullMatch(text, pattern, &url.scheme, &url.user, &url.host, &port, &url.path) ||
      (!port.empty() && (!absl::SimpleAtoi(port, &url.port) || url.port < 1 || url.port > 65535)))
    return absl::InvalidArgumentError("write it as " + form);
  return url;
}

absl::StatusOr<Server> Server::Make(const Settings& settings, const std::string& host, int port,
                                    bool has_tls) {
  using std::chrono::milliseconds;
  Server server = {
      .origin = absl::StrCat(has_tls ? "https://" : "http://", host,
                             port == 0 ? "" : absl::StrCat(":", port)),
      .has_tls = has_tls,
      .is_local = Address{.socket_path = {}, .host = absl::AsciiStrToLower(host)}.IsLocal(),
      .ca_file = settings.ca_file,
      .patience = std::max(milliseconds(2000), std::chrono::ceil<milliseconds>(settings.timeout))};
  if (!has_tls && !server.is_local && !settings.allow_insecure) {
    return absl::InvalidArgumentError(absl::StrCat(
        "will not reach ", host,
        " in plain text, which shows every object and any password to the network; use TLS, as "
        "with rediss:// or https://, or say --shared-cache-allow-insecure"));
  }
  if (server.ca_file.empty()) return server;
  if (!has_tls) {
    return absl::InvalidArgumentError(
        "this store has no TLS, so --shared-cache-ca-file would check nothing; use rediss:// or "
        "https://, or leave it out");
  }
  ASSIGN_OR_RETURN(const std::string authorities, ReadWholeFile(server.ca_file, 16 << 20));
  if (!absl::StrContains(authorities, "CERTIFICATE-----")) {
    return absl::InvalidArgumentError(server.ca_file.string() +
                                      " holds no certificate; give the authority's, in PEM");
  }
  return server;
}

absl::StatusOr<std::string> ReadSecret(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file));
  std::string secret = text.substr(0, text.find('\n'));
  absl::StripAsciiWhitespace(&secret);
  if (!secret.empty()) return secret;
  return absl::InvalidArgumentError(file.string() + " has no secret on its first line; add one");
}

}  // namespace kiln::remote
