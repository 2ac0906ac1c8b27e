#include "server/service/access.h"

#include <grpc/grpc_security_constants.h>

#include <algorithm>
#include <condition_variable>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "proto/common/wire.h"
#include "server/service/log.h"

namespace kiln {
namespace {

constexpr size_t kMaxNameBytes = 128;

std::string Header(const grpc::ServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  return found == context.client_metadata().end()
             ? ""
             : std::string(found->second.begin(), found->second.end());
}

std::string RequestId(const grpc::ServerContext& context) {
  std::string given = Header(context, wire::kRequestIdHeader);
  if (!given.empty() && given.size() <= kMaxNameBytes && std::ranges::all_of(given, [](char c) {
        return absl::ascii_isalnum(c) || absl::StrContains(".:_-", c);
      })) {
    return given;
  }
  thread_local std::random_device random;
  return absl::StrFormat("%08x%08x", random(), random());
}

// The name in the caller's certificate, or else its host.
std::string PeerName(const grpc::ServerContext& context, const std::string& peer) {
  if (const auto authentication = context.auth_context()) {
    for (const char* property : {GRPC_X509_CN_PROPERTY_NAME, GRPC_X509_SAN_PROPERTY_NAME}) {
      if (const auto names = authentication->FindPropertyValues(property); !names.empty())
        return {names.front().begin(), names.front().end()};
    }
  }
  if (!peer.starts_with("ipv")) return "local";
  // As in "ipv4:192.0.2.1:5000" and "ipv6:%5B::1%5D:5000".
  const size_t start = peer.find(':') + 1;
  return absl::StrReplaceAll(peer.substr(start, peer.rfind(':') - start),
                             {{"%5B", ""}, {"%5D", ""}});
}

CallerName NameCaller(const grpc::ServerContext& context) {
  const std::string peer = context.peer();
  const std::string client = Header(context, wire::kClientHeader).substr(0, kMaxNameBytes);
  // A caller that does not say who it is has a share for its connection.
  const std::string user = client.empty() ? peer : client.substr(0, client.find('/'));
  return {PeerName(context, peer), user, client};
}

}  // namespace

absl::Status CheckExposure(const Address& address, const AccessOptions& options) {
  const TlsOptions& tls = options.tls;
  if (address.IsUnix() && !tls.cert.empty()) {
    return absl::InvalidArgumentError(
        "a Unix socket has no TLS; listen on HOST:PORT, or leave out --tls-cert");
  }
  if (address.IsLocal() || options.allow_insecure ||
      (!tls.cert.empty() && (options.tokens != nullptr || !tls.client_ca.empty()))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "will not listen on ", address.ToString(),
      ": without TLS and authentication, TCP is for loopback alone; give --tls-cert and --tls-key "
      "with --token-file or --tls-client-ca, or say --allow-insecure"));
}

std::string DescribeAccess(const AccessOptions& options) {
  return absl::StrCat(options.certificates != nullptr ? "TLS" : "no TLS",
                      options.tls.client_ca.empty() ? "" : ", client certificates",
                      options.tokens != nullptr ? ", tokens" : ", no tokens");
}

CredentialsWatch::CredentialsWatch(const AccessOptions& options) {
  if (options.tokens != nullptr || options.certificates != nullptr)
    thread_ = std::jthread([this, options](const std::stop_token& stop) { Run(stop, options); });
}

void CredentialsWatch::Run(const std::stop_token& stop, const AccessOptions& options) {
  constexpr std::chrono::milliseconds kInterval{400};
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  std::array<absl::Status, 2> faults;
  const auto note = [](absl::Status& last, const absl::Status& status) {
    if (std::exchange(last, status) != status && !status.ok())
      LogWarning(std::string(status.message()));
  };
  while (!stopped.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) {
    if (options.tokens != nullptr) note(faults[0], options.tokens->Reload());
    if (options.certificates != nullptr) note(faults[1], options.certificates->Reload());
    stale_ = !faults[0].ok() || !faults[1].ok();
  }
}

Access::Access(const Address& address, const AccessOptions& options)
    : tokens_(options.tokens),
      // An open daemon that only this machine can reach is its callers' own.
      role_without_tokens_(address.IsLocal() && options.tls.client_ca.empty() ? Role::kAdmin
                                                                              : Role::kReadWrite) {}

absl::Status Access::Check(const grpc::ServerContext& context, Role needed, Origin& origin) const {
  origin.request_id = RequestId(context);
  origin.caller = NameCaller(context);
  if (tokens_ == nullptr) {
    origin.role = role_without_tokens_;
  } else {
    const std::string header = Header(context, wire::kAuthorizationHeader);
    if (!absl::StartsWithIgnoreCase(header, wire::kBearer)) {
      return absl::UnauthenticatedError(
          "this server needs a token; set KILN_TOKEN_FILE to a file that holds one, or send "
          "\"authorization: Bearer TOKEN\"");
    }
    const auto holder = tokens_->Find(header.substr(std::string_view(wire::kBearer).size()));
    if (!holder) {
      return absl::UnauthenticatedError(
          "this server does not know the token; check KILN_TOKEN_FILE against its --token-file");
    }
    origin.caller.front() = holder->name;
    origin.role = holder->role;
  }
  if (origin.role >= needed) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "this takes an administrator's right; use a token that is marked admin in the server's "
      "--token-file");
}

}  // namespace kiln
