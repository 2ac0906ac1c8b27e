// Who a caller is, and what it may do. TLS has checked any certificate by the time a call is here.
// Thread-safe.
#pragma once

#include <grpcpp/server_context.h>

#include "proto/common/address.h"
#include "server/service/origin.h"
#include "server/service/tls.h"
#include "server/service/tokens.h"

namespace kiln {

struct AccessOptions {
  TlsOptions tls;
  // Null if calls need no token.
  std::shared_ptr<Tokens> tokens;
  bool allow_insecure = false;
};

// Refuses to offer `address` to other machines unprotected, unless the options say so outright.
absl::Status CheckExposure(const Address& address, const AccessOptions& options);

class Access {
 public:
  Access(const Address& address, const AccessOptions& options);

  // Fills in `origin` as far as it is known, even for a call that is refused.
  absl::Status Check(const grpc::ServerContext& context, Role needed, Origin& origin) const;

 private:
  const std::shared_ptr<Tokens> tokens_;
  const Role role_without_tokens_;
};

}  // namespace kiln
