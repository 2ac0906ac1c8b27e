// Where a store's server is, and how it may be reached: what the settings of every store share.
#pragma once

#include "server/daemon/remote/store.h"

namespace kiln::remote {

// SCHEME://[USER@]HOST[:PORT][/PATH], with no password and no query, so that it is safe to show.
struct Url {
  // An error advises `form`, and does not quote the text.
  static absl::StatusOr<Url> Parse(const std::string& text, const std::string& form);

  std::string scheme;
  std::string user;
  // An IPv6 address keeps its brackets.
  std::string host;
  // 0 if there is none.
  int port = 0;
  // Empty, or with a slash first and none last.
  std::string path;
};

struct Server {
  // Refuses plain text beyond loopback, unless the settings allow it, and an authority that is of
  // no use. Port 0 is HTTP's own.
  static absl::StatusOr<Server> Make(const Settings& settings, const std::string& host, int port,
                                     bool has_tls);

  // As libcurl takes it, whatever is spoken there: http[s]://HOST[:PORT].
  std::string origin;
  bool has_tls = false;
  bool is_local = false;
  // Empty for the system's authorities.
  std::filesystem::path ca_file;
  // For a connect, and for a transfer that moves nothing.
  std::chrono::milliseconds patience{};
};

// A password or a token: the file's first line, without the space around it.
absl::StatusOr<std::string> ReadSecret(const std::filesystem::path& file);

}  // namespace kiln::remote
