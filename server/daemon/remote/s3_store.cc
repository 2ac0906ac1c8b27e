// S3, or a server like it. A value is at PREFIX/1/KEY, where 1 is the version of signed_entry.h.
// Everything else comes from AWS's variables: no profile is read, and no metadata service is asked.

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "proto/common/digest.h"
#include "proto/common/environment.h"
#include "proto/common/status.h"
#include "proto/common/text_file.h"
#include "server/daemon/remote/web_store.h"

namespace kiln::remote {
namespace {

using absl::StatusCode;

struct KnownError {
  const char* name;
  StatusCode code;
  const char* remedy;
};

constexpr char kRenew[] = "renew the credentials, and start the daemon again";
constexpr char kSetRegion[] = "set AWS_REGION to the bucket's region";
constexpr char kMakeRoom[] = "it is full, so make room";
constexpr char kSlowDown[] = "it is throttling, so raise its limits";

constexpr KnownError kKnownErrors[] = {
    {"NoSuchBucket", StatusCode::kUnavailable, "make the bucket, or correct its name"},
    {"InvalidAccessKeyId", StatusCode::kUnauthenticated,
     "correct AWS_ACCESS_KEY_ID, and give a temporary key its AWS_SESSION_TOKEN"},
    {"SignatureDoesNotMatch", StatusCode::kUnauthenticated, "correct AWS_SECRET_ACCESS_KEY"},
    {"InvalidToken", StatusCode::kUnauthenticated, "correct AWS_SESSION_TOKEN"},
    {"InvalidTokenId", StatusCode::kUnauthenticated, "correct AWS_SESSION_TOKEN"},
    {"ExpiredToken", StatusCode::kUnauthenticated, kRenew},
    {"TokenRefreshRequired", StatusCode::kUnauthenticated, kRenew},
    {"RequestTimeTooSkewed", StatusCode::kUnauthenticated, "set this machine's clock"},
    {"AuthorizationHeaderMalformed", StatusCode::kUnavailable, kSetRegion},
    {"IllegalLocationConstraintException", StatusCode::kUnavailable, kSetRegion},
    {"PermanentRedirect", StatusCode::kUnavailable, kSetRegion},
    {"TemporaryRedirect", StatusCode::kUnavailable, kSetRegion},
    {"SlowDown", StatusCode::kUnavailable, kSlowDown},
    {"RequestTimeout", StatusCode::kUnavailable, "an upload stalled, so check the way to it"},
    {"QuotaExceeded", StatusCode::kFailedPrecondition, kMakeRoom},
    {"XMinioAdminBucketQuotaExceeded", StatusCode::kFailedPrecondition, kMakeRoom},
};

struct Account {
  std::string region;
  // Empty for a bucket that is open to all.
  std::string key_id;
  std::string secret;
  std::string session_token;
};

// The first of these variables that is set, without the line end that a pasted secret brings.
std::string FirstOf(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    std::string value = Environment(name);
    absl::StripAsciiWhitespace(&value);
    if (!value.empty()) return value;
  }
  return "";
}

absl::StatusOr<Account> ReadAccount() {
  Account account = {.region = FirstOf({"AWS_REGION", "AWS_DEFAULT_REGION"}),
                     .key_id = FirstOf({"AWS_ACCESS_KEY_ID"}),
                     .secret = FirstOf({"AWS_SECRET_ACCESS_KEY"}),
                     .session_token = FirstOf({"AWS_SESSION_TOKEN"})};
  if (account.region.empty()) account.region = "us-east-1";
  if (!RE2::FullMatch(account.region, R"([\w-]{1,60})"))
    return absl::InvalidArgumentError("AWS_REGION is no region; give one such as eu-west-1");
  if (account.key_id.empty() != account.secret.empty() ||
      (account.key_id.empty() && !account.session_token.empty()))
    return absl::InvalidArgumentError("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  // These two go into headers.
  if (!IsAsciiWord("-" + account.key_id + account.session_token)) {
    return absl::InvalidArgumentError(
        "AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN holds a space or a character that is not ASCII; "
        "set it again");
  }
  return account;
}

class S3Store final : public WebStore {
 public:
  S3Store(const Settings& settings, Server server, std::string path, Account account)
      : WebStore(settings, std::move(server), std::move(path)), account_(std::move(account)) {}

 private:
  void Authorise(Transfer& transfer, std::string_view body) const override {
    if (account_.key_id.empty()) return;
    transfer.Set(CURLOPT_AWS_SIGV4, absl::StrCat("aws:amz:", account_.region, ":s3").c_str());
    transfer.Set(CURLOPT_USERNAME, account_.key_id.c_str());
    transfer.Set(CURLOPT_PASSWORD, account_.secret.c_str());
    transfer.AddHeader("x-amz-content-sha256: " + absl::BytesToHexString(DigestOf(body).hash()));
    if (!account_.session_token.empty())
      transfer.AddHeader("x-amz-security-token: " + account_.session_token);
  }

  absl::Status Explain(const Failure& failure) const override {
    for (const auto& [name, code, remedy] : kKnownErrors) {
      if (failure.body.find(absl::StrCat("<Code>", name, "</Code>")) != std::string_view::npos)
        return {code, absl::StrCat("it answers ", name, "; ", remedy)};
    }
    if (failure.code != 401 && failure.code != 403) return WebStore::Explain(failure);
    if (account_.key_id.empty()) {
      return absl::UnauthenticatedError(
          "access is denied, and there are no credentials; set AWS_ACCESS_KEY_ID and "
          "AWS_SECRET_ACCESS_KEY, since no profile or instance role is read");
    }
    if (failure.is_write) {
      return absl::FailedPreconditionError(
          "access is denied; allow s3:PutObject, or say --shared-cache-read-only");
    }
    return absl::UnauthenticatedError(
        "access is denied; allow s3:GetObject, and s3:ListBucket, without which S3 denies every "
        "miss");
  }

  const Account account_;
};

// Its path ends with the bucket, unless its host begins with it.
absl::StatusOr<Url> LocateBucket(const std::string& bucket, const std::string& region) {
  const std::string given = FirstOf({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (given.empty()) {
    const std::string host =
        absl::StrCat("s3.", region, ".amazonaws.com", region.starts_with("cn-") ? ".cn" : "");
    // AWS's certificate covers one more label, and no dots.
    return Url::Parse(absl::StrContains(bucket, '.') ? absl::StrCat("https://", host, "/", bucket)
                                                     : absl::StrCat("https://", bucket, ".", host),
                      "s3://BUCKET[/PREFIX]");
  }
  absl::StatusOr<Url> endpoint = Url::Parse(given, "");
  if (!endpoint.ok() || !endpoint->user.empty() ||
      (endpoint->scheme != "https" && endpoint->scheme != "http"))
    return absl::InvalidArgumentError("write AWS_ENDPOINT_URL as https://HOST[:PORT]");
  endpoint->path += "/" + bucket;
  return endpoint;
}

}  // namespace

OpenedStore OpenS3(const Settings& settings, const Url& url) {
  if (!url.user.empty() || !settings.password_file.empty() || !settings.token_file.empty()) {
    return absl::InvalidArgumentError(
        "S3 takes no user, password or token; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  if (url.port != 0)
    return absl::InvalidArgumentError("s3:// takes a bucket; give the server in AWS_ENDPOINT_URL");
  // Servers disagree on how any other is escaped in a signature.
  if (!RE2::FullMatch(url.host + url.path, R"([\w./~-]*)"))
    return absl::InvalidArgumentError(
        "keep the bucket and the prefix to letters, digits and ./_~-");
  ASSIGN_OR_RETURN(Account account, ReadAccount());
  ASSIGN_OR_RETURN(const Url bucket, LocateBucket(url.host, account.region));
  const bool has_tls = bucket.scheme == "https";
  Settings with_authority = settings;
  if (has_tls && settings.ca_file.empty()) with_authority.ca_file = FirstOf({"AWS_CA_BUNDLE"});
  ASSIGN_OR_RETURN(Server server, Server::Make(with_authority, bucket.host, bucket.port, has_tls));
  return std::make_shared<S3Store>(settings, std::move(server), bucket.path + url.path + "/1/",
                                   std::move(account));
}

}  // namespace kiln::remote
