#include "server/daemon/access/access.h"

#include <grpc/grpc_security_constants.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "proto/common/mutex.h"
#include "proto/common/status.h"
#include "proto/common/wire.h"
#include "server/daemon/access/local_user.h"
#include "server/daemon/telemetry/log.h"

namespace kiln {
namespace {

constexpr size_t kMaxNameBytes = 128;

std::string Header(const grpc::ServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  return found == context.client_metadata().end()
             ? ""
             : std::string(found->second.begin(), found->second.end());
}

std::string RandomId() {
  thread_local std::random_device random;
  return absl::StrFormat("%08x%08x", random(), random());
}

std::string RequestId(const grpc::ServerContext& context) {
  std::string given = Header(context, wire::kRequestIdHeader);
  if (!given.empty() && given.size() <= kMaxNameBytes && std::ranges::all_of(given, [](char c) {
        return absl::ascii_isalnum(c) || absl::StrContains(".:_-", c);
      })) {
    return given;
  }
  return RandomId();
}

// Empty if the caller showed none.
std::string CertificateName(const grpc::ServerContext& context) {
  if (const auto authentication = context.auth_context()) {
    for (const char* property : {GRPC_X509_CN_PROPERTY_NAME, GRPC_X509_SAN_PROPERTY_NAME}) {
      if (const auto names = authentication->FindPropertyValues(property); !names.empty())
        return {names.front().begin(), names.front().end()};
    }
  }
  return "";
}

// The user and the process that the caller says it is.
CallerName ClaimedName(const grpc::ServerContext& context) {
  const std::string client = Header(context, wire::kClientHeader).substr(0, kMaxNameBytes);
  // A caller that does not say who it is has a share for its connection.
  return {"", client.empty() ? context.peer() : client.substr(0, client.find('/')), client};
}

bool IsOwner(std::optional<uid_t> user) { return user == geteuid() || user == 0U; }

// Owners of daemons that share a cache can write to it anyway, so they are all one caller. Other
// users are each their machine's.
std::string ScopeOfUser(std::optional<uid_t> user) {
  if (IsOwner(user)) return "owner";
  if (!user) return "unknown " + RandomId();
  std::array<char, HOST_NAME_MAX + 1> host = {};
  gethostname(host.data(), host.size() - 1);
  return absl::StrCat("user ", *user, "@", host.data());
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
  Mutex mutex;
  MutexLock lock(mutex);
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
    : address_(address),
      tokens_(options.tokens),
      sharing_units_(options.sharing_units),
      // With the names, so that a caller who is struck off leaves no unit behind.
      shared_scope_("shared " + absl::StrJoin(sharing_units_, ",")),
      sharing_records_(options.sharing_records),
      shared_records_scope_("shared " + absl::StrJoin(sharing_records_, ",")) {}

absl::Status Access::Check(const grpc::ServerContext& context, Role needed, Origin& origin) const {
  origin.request_id = RequestId(context);
  origin.caller = ClaimedName(context);
  IdentifyPeer(context, origin);
  if (tokens_ != nullptr) RETURN_IF_ERROR(IdentifyToken(context, origin));
  SetRecordScopes(origin);
  if (sharing_units_.contains("*") || sharing_units_.contains(origin.caller.front()))
    origin.unit_scope = shared_scope_;
  if (origin.role >= needed) return absl::OkStatus();
  return absl::PermissionDeniedError(
      tokens_ != nullptr
          ? "this takes an administrator's right; use a token that is marked admin in the server's "
            "--token-file"
          : "this takes an administrator's right; call as the daemon's own user, over a Unix "
            "socket or loopback, or give it a --token-file with a token that is marked admin");
}

void Access::IdentifyPeer(const grpc::ServerContext& context, Origin& origin) const {
  std::optional<uid_t> user;
  if (address_.IsLocal()) user = UserOfPeer(context.peer(), address_);
  if (context.IsCancelled()) user.reset();
  if (user) origin.user = UserName(*user);

  std::string& name = origin.caller.front();
  origin.role = Role::kReadWrite;
  if (name = CertificateName(context); !name.empty()) {
    origin.unit_scope = "certificate " + name;
  } else if (address_.IsLocal()) {
    name = user ? origin.user : "local";
    origin.unit_scope = ScopeOfUser(user);
    if (IsOwner(user)) origin.role = Role::kAdmin;
  } else {
    name = HostOfPeer(context.peer());
    origin.unit_scope = "host " + name;
  }
}

void Access::SetRecordScopes(Origin& origin) const {
  // A host may be many people, or a proxy.
  origin.has_own_records =
      !origin.unit_scope.starts_with("host ") && !origin.unit_scope.starts_with("unknown ");
  if (origin.has_own_records && !sharing_records_.contains(origin.caller.front()))
    origin.record_scopes.push_back(origin.unit_scope);
  if (!sharing_records_.empty()) origin.record_scopes.push_back(shared_records_scope_);
}

absl::Status Access::IdentifyToken(const grpc::ServerContext& context, Origin& origin) const {
  origin.role = Role::kReadOnly;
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
  origin.unit_scope = "token " + holder->name;
  origin.role = holder->role;
  return absl::OkStatus();
}

}  // namespace kiln
