// Any server that keeps what is PUT. A value is at PATH/ac/KEY, which is where bazel-remote takes
// values whose key is not their own hash, as it does ccache's.

#include "proto/common/status.h"
#include "proto/common/text_file.h"
#include "server/daemon/remote/web_store.h"

namespace kiln::remote {
namespace {

absl::StatusOr<std::string> ReadToken(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(std::string token, ReadSecret(file));
  if (IsAsciiWord(token)) return token;
  return absl::InvalidArgumentError(
      file.string() + " holds a space or a character that is not ASCII; give the token alone");
}

class HttpStore final : public WebStore {
 public:
  HttpStore(const Settings& settings, Server server, const Url& url)
      : WebStore(settings, std::move(server), url.path + "/ac/"), user_(url.user) {}

 private:
  absl::Status Authorise(Transfer& transfer, std::string_view /*body*/) const override {
    if (!settings().token_file.empty()) {
      ASSIGN_OR_RETURN(const std::string token, ReadToken(settings().token_file));
      transfer.AddHeader("Authorization: Bearer " + token);
    } else if (!user_.empty()) {
      ASSIGN_OR_RETURN(const std::string password, ReadSecret(settings().password_file));
      transfer.Set(CURLOPT_USERNAME, user_.c_str());
      transfer.Set(CURLOPT_PASSWORD, password.c_str());
    }
    return absl::OkStatus();
  }

  const std::string user_;
};

}  // namespace

OpenedStore OpenHttp(const Settings& settings, const Url& url) {
  if (!settings.token_file.empty() && !(settings.password_file.empty() && url.user.empty()))
    return absl::InvalidArgumentError("give a token, or a user and a password, but not both");
  if (url.user.empty() != settings.password_file.empty()) {
    return absl::InvalidArgumentError(
        "a user in the URL, as in https://USER@HOST, and --shared-cache-password-file go "
        "together; give both");
  }
  if (!settings.token_file.empty()) RETURN_IF_ERROR(ReadToken(settings.token_file).status());
  if (!url.user.empty()) RETURN_IF_ERROR(ReadSecret(settings.password_file).status());
  ASSIGN_OR_RETURN(Server server,
                   Server::Make(settings, url.host, url.port, url.scheme == "https"));
  return std::make_shared<HttpStore>(settings, std::move(server), url);
}

}  // namespace kiln::remote
