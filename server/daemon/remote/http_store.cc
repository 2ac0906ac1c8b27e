// Any server that keeps what is PUT. A value is at PATH/ac/KEY, which is where bazel-remote takes
// values whose key is not their own hash, as it does ccache's.

#include "proto/common/status.h"
#include "server/daemon/remote/web_store.h"

namespace kiln::remote {
namespace {

class HttpStore final : public WebStore {
 public:
  HttpStore(const Settings& settings, Server server, const Url& url, std::shared_ptr<Secret> secret)
      : WebStore(settings, std::move(server), url.path + "/ac/"),
        user_(url.user),
        secret_(std::move(secret)) {}

 private:
  void Authorise(Transfer& transfer, std::string_view /*body*/) const override {
    if (secret_ == nullptr) return;
    if (user_.empty()) return transfer.AddHeader("Authorization: Bearer " + secret_->Get());
    transfer.Set(CURLOPT_USERNAME, user_.c_str());
    transfer.Set(CURLOPT_PASSWORD, secret_->Get().c_str());
  }

  const std::string user_;
  // The user's password, or without a user a token, or null.
  const std::shared_ptr<Secret> secret_;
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
  const bool has_user = !url.user.empty();
  ASSIGN_OR_RETURN(std::shared_ptr<Secret> secret,
                   Secret::Open(has_user ? settings.password_file : settings.token_file,
                                /*is_for_header=*/!has_user));
  ASSIGN_OR_RETURN(Server server,
                   Server::Make(settings, url.host, url.port, url.scheme == "https"));
  return std::make_shared<HttpStore>(settings, std::move(server), url, std::move(secret));
}

}  // namespace kiln::remote
