#include "server/service/listener.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <grpcpp/security/server_credentials.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"

namespace kiln {
namespace {

constexpr auto kFailure = absl::StatusCode::kFailedPrecondition;

bool IsLoopback(const std::string& host) {
  in_addr v4 = {};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET);
}

}  // namespace

absl::StatusOr<Listener> Listener::Claim(const Address& address) {
  Listener listener(address);
  if (!address.IsUnix()) {
    if (IsLoopback(address.host)) return listener;
    return absl::InvalidArgumentError(
        absl::StrCat("will not listen on ", address.ToString(),
                     ": Kiln has no authentication, so TCP is for loopback alone; use 127.0.0.1, "
                     "[::1] or a Unix socket"));
  }

  const std::filesystem::path& path = address.socket_path;
  listener.folder_ = UniqueFd(open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!listener.folder_)
    return SystemError(kFailure, "cannot open the socket's folder " + path.parent_path().string());
  if (struct stat existing = {};
      lstat(path.c_str(), &existing) == 0 && !S_ISSOCK(existing.st_mode)) {
    return absl::FailedPreconditionError(path.string() +
                                         " exists and is not a socket; choose another path");
  }
  const std::string lock_path = path.string() + ".lock";
  UniqueFd lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!lock) return SystemError(kFailure, "cannot create " + lock_path);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return absl::AlreadyExistsError(absl::StrCat(
        "another kilnd is listening on ", address.ToString(), "; stop it, or choose another path"));
  }
  listener.lock_ = std::move(lock);
  return listener;
}

void Listener::AddTo(grpc::ServerBuilder& builder) {
  // By default a second daemon could share the port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddListeningPort(address_.IsUnix() ? "unix:" + TemporaryPath() : address_.ToString(),
                           grpc::InsecureServerCredentials(), &address_.port);
}

absl::Status Listener::Publish() {
  if (!address_.IsUnix()) return absl::OkStatus();
  socket_file_ = UniqueFd(open(TemporaryPath().c_str(), O_PATH | O_CLOEXEC));
  if (rename(TemporaryPath().c_str(), address_.socket_path.c_str()) == 0) return absl::OkStatus();
  return SystemError(kFailure, "cannot create " + address_.socket_path.string());
}

bool Listener::IsReachable() const {
  struct stat file = {};
  return !address_.IsUnix() || (fstat(socket_file_.get(), &file) == 0 && file.st_nlink > 0);
}

void Listener::Withdraw() {
  if (!lock_) return;
  if (IsReachable()) unlink(address_.socket_path.c_str());
  lock_ = UniqueFd();
}

// Through the folder's descriptor, since a socket's path holds only 107 bytes.
std::string Listener::TemporaryPath() const {
  return absl::StrCat(folder_.ProcPath(), "/.kilnd-", getpid());
}

}  // namespace kiln
