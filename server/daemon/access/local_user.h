// The user at the other end of a connection from this machine, as the kernel knows it. Thread-safe.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "proto/common/address.h"

namespace kiln {

// `peer` is gRPC's name for a connection to `listening`, which is a Unix socket or loopback. Empty
// if the other end has closed. The answer holds only if the call is still live afterwards, since a
// later connection can have the same name.
std::optional<uid_t> UserOfPeer(const std::string& peer, const Address& listening);

// The login name, or else "uid-N".
std::string UserName(uid_t user);

// The host in a TCP peer's name, without brackets.
std::string HostOfPeer(const std::string& peer);

}  // namespace kiln
