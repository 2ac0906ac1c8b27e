// Finds out why a TLS connection fails. gRPC reports every such failure as a closed socket or a
// failed handshake, whoever's certificate is at fault, so this shakes hands once more and watches.
// It sends no token and no request.
#pragma once

#include "client/library/credentials.h"
#include "proto/common/address.h"

namespace kiln {

// UNAUTHENTICATED, with the cause and a remedy, or OK if TLS is not to blame. Takes two seconds at
// most, once the name is resolved.
absl::Status DiagnoseTls(const Address& server, const ClientSettings& options);

}  // namespace kiln
