#include "proto/common/address.h"

#include <arpa/inet.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "proto/common/environment.h"
#include "proto/common/status.h"

namespace kiln {

absl::StatusOr<Address> Address::Parse(const std::string& text) {
  constexpr std::string_view kUnix = "unix:";
  Address address;
  if (text.starts_with(kUnix)) {
    ASSIGN_OR_RETURN(const std::string path, ExpandHome(text.substr(kUnix.size())));
    std::error_code error;
    // Drops the extra slashes of gRPC's spelling, unix:///path.
    address.socket_path = std::filesystem::absolute(path, error).lexically_normal();
    if (address.socket_path.has_filename()) return address;
  } else if (const size_t colon = text.rfind(':'); colon != std::string::npos && colon > 0) {
    address.host = text.substr(0, colon);
    if (absl::SimpleAtoi(text.substr(colon + 1), &address.port) && address.port >= 0 &&
        address.port <= 65535 && address.host.find('/') == std::string::npos) {
      return address;
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not an address; write unix:PATH or HOST:PORT"));
}

bool Address::IsLocal() const {
  in_addr v4 = {};
  return IsUnix() || host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET);
}

std::string Address::BareHost() const {
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

std::string Address::ToString() const {
  return IsUnix() ? "unix:" + socket_path.string() : absl::StrCat(host, ":", port);
}

}  // namespace kiln
