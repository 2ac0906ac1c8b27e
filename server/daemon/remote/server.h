// Where a store's server is, and how it may be reached: what the settings of every store share.
#pragma once

#include "proto/common/mutex.h"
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
  // A proxy sees nothing of what it tunnels, but would read plain text.
  bool may_use_proxy = false;
  // Absolute, since a private daemon leaves its folder. Empty for the system's authorities.
  std::filesystem::path ca_file;
  // For a connect, a read by HTTP, and a transfer that moves nothing.
  std::chrono::milliseconds patience{};
};

// A password or a token: a file's first line, without the space around it. Thread-safe.
class Secret {
 public:
  // Null for an empty path. One that goes into a header must be a word of ASCII.
  static absl::StatusOr<std::shared_ptr<Secret>> Open(const std::filesystem::path& file,
                                                      bool is_for_header = false);

  // What the file holds now. If it has gone, or was a pipe, then what it held last.
  std::string Get();

 private:
  Secret(const std::filesystem::path& file, bool is_for_header)
      : file_(std::filesystem::absolute(file)), is_for_header_(is_for_header) {}
  absl::Status Read() KILN_REQUIRES(mutex_);

  const std::filesystem::path file_;
  const bool is_for_header_;
  Mutex mutex_;
  std::string latest_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::remote
