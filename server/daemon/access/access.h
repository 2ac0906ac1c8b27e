// Who a caller is, and what it may do. TLS has checked any certificate by the time a call is here.
// Thread-safe.
#pragma once

#include <grpcpp/server_context.h>

#include <set>
#include <thread>

#include "proto/common/address.h"
#include "server/daemon/access/tls.h"
#include "server/daemon/access/tokens.h"
#include "server/daemon/queue/origin.h"

namespace kiln {

struct AccessOptions {
  TlsOptions tls;
  // Null without TLS.
  std::shared_ptr<Certificates> certificates;
  // Null if calls need no token.
  std::shared_ptr<Tokens> tokens;
  bool allow_insecure = false;
  // The callers that trust each other's incremental units, by name. "*" is all of them.
  std::set<std::string> sharing_units;
  // The callers whose records every caller may read, by name.
  std::set<std::string> sharing_records;
};

// Refuses to offer `address` to other machines unprotected, unless the options say so outright.
absl::Status CheckExposure(const Address& address, const AccessOptions& options);

// For the log, as in "TLS, tokens".
std::string DescribeAccess(const AccessOptions& options);

// Takes up changes to the files of tokens and certificates, on a thread of its own, and logs each
// new fault in them.
class CredentialsWatch {
 public:
  explicit CredentialsWatch(const AccessOptions& options);

  // Whether a file is wrong or unreadable, so that what is in force is not what it says.
  bool stale() const { return stale_; }

 private:
  void Run(const std::stop_token& stop, const AccessOptions& options);

  std::atomic<bool> stale_ = false;
  std::jthread thread_;
};

class Access {
 public:
  // `address` must outlive it, and have its port by the first call.
  Access(const Address& address, const AccessOptions& options);

  // Fills in `origin` as far as it is known, even for a call that is refused.
  absl::Status Check(const grpc::ServerContext& context, Role needed, Origin& origin) const;

 private:
  void IdentifyPeer(const grpc::ServerContext& context, Origin& origin) const;
  void SetRecordScopes(Origin& origin) const;
  absl::Status IdentifyToken(const grpc::ServerContext& context, Origin& origin) const;

  const Address& address_;
  const std::shared_ptr<Tokens> tokens_;
  const std::set<std::string> sharing_units_;
  const std::string shared_scope_;
  const std::set<std::string> sharing_records_;
  const std::string shared_records_scope_;
};

}  // namespace kiln
