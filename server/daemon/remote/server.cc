#include "server/daemon/remote/server.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "proto/common/address.h"
#include "proto/common/environment.h"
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
  if (RE2::PartialMatch(url.path, R"(/\.\.?(/|$))"))
    return absl::InvalidArgumentError("write its path without . and ..");
  return url;
}

absl::StatusOr<Server> Server::Make(const Settings& settings, const std::string& host, int port,
                                    bool has_tls) {
  using std::chrono::milliseconds;
  const bool is_local = Address{.socket_path = {}, .host = absl::AsciiStrToLower(host)}.IsLocal();
  Server server = {
      .origin = absl::StrCat(has_tls ? "https://" : "http://", host,
                             port == 0 ? "" : absl::StrCat(":", port)),
      .has_tls = has_tls,
      .may_use_proxy = has_tls && !is_local,
      .ca_file = settings.ca_file,
      .patience = std::max(milliseconds(2000), std::chrono::ceil<milliseconds>(settings.timeout))};
  if (!has_tls && !is_local && !settings.allow_insecure) {
    return absl::InvalidArgumentError(absl::StrCat(
        "will not reach ", host,
        " in plain text, which shows every object and any password to the network; use TLS, as "
        "with rediss:// or https://, or say --shared-cache-allow-insecure"));
  }
  if (has_tls && server.ca_file.empty()) server.ca_file = Environment("SSL_CERT_FILE");
  if (server.ca_file.empty()) return server;
  if (!has_tls) {
    return absl::InvalidArgumentError(
        "this store has no TLS, so --shared-cache-ca-file would check nothing; use rediss:// or "
        "https://, or leave it out");
  }
  server.ca_file = std::filesystem::absolute(server.ca_file);
  if (std::error_code error; std::filesystem::is_fifo(server.ca_file, error))
    return absl::InvalidArgumentError(
        "each connection reads the authorities; give a file, and no pipe");
  ASSIGN_OR_RETURN(const std::string authorities, ReadWholeFile(server.ca_file, 16 << 20));
  if (!absl::StrContains(authorities, "CERTIFICATE-----")) {
    return absl::InvalidArgumentError(server.ca_file.string() +
                                      " holds no certificate; give the authority's, in PEM");
  }
  return server;
}

absl::StatusOr<std::shared_ptr<Secret>> Secret::Open(const std::filesystem::path& file,
                                                     bool is_for_header) {
  if (file.empty()) return nullptr;
  std::shared_ptr<Secret> secret(new Secret(file, is_for_header));
  const MutexLock lock(secret->mutex_);
  RETURN_IF_ERROR(secret->Read());
  return secret;
}

std::string Secret::Get() {
  const MutexLock lock(mutex_);
  if (std::error_code error; std::filesystem::is_regular_file(file_, error)) Read().IgnoreError();
  return latest_;
}

absl::Status Secret::Read() {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file_));
  std::string line = text.substr(0, text.find('\n'));
  absl::StripAsciiWhitespace(&line);
  if (line.empty())
    return absl::InvalidArgumentError(file_.string() + " has no secret on its first line; add one");
  if (is_for_header_ && !IsAsciiWord(line)) {
    return absl::InvalidArgumentError(
        file_.string() + " holds a space or a character that is not ASCII; give the token alone");
  }
  latest_ = std::move(line);
  return absl::OkStatus();
}

}  // namespace kiln::remote
