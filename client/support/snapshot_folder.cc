#include "client/support/snapshot_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <map>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "proto/common/unix_socket.h"

namespace kiln {
namespace {

// By way of the open folder, since a socket's path must be short.
UniqueFd SocketAt(const UniqueFd& folder, const std::string& name, decltype(&connect) attach) {
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  (folder.ProcPath() + "/" + name).copy(address.sun_path, sizeof(address.sun_path) - 1);
  // A snapshot that has stopped accepting must not hold up its callers.
  UniqueFd made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made || attach(made.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0)
    return {};
  fcntl(made.get(), F_SETFL, 0);
  return made;
}

}  // namespace

bool IsOwnUser(int socket) { return UserOfUnixPeer(socket) == geteuid(); }

SnapshotFolder::SnapshotFolder(const std::filesystem::path& path)
    : folder_(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {}

std::vector<SnapshotFolder::Snapshot> SnapshotFolder::List() const {
  std::vector<Snapshot> snapshots;
  const std::unique_ptr<DIR, decltype(&closedir)> listing(opendir(folder_.ProcPath().c_str()),
                                                          closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    Snapshot snapshot = {.name = entry->d_name};
    const std::vector<std::string> parts = absl::StrSplit(snapshot.name, '-');
    if (parts.size() != 4 || !absl::SimpleAtoi(parts[1], &snapshot.prefix) ||
        !absl::SimpleAtoi(parts[3], &snapshot.bytes))
      continue;
    snapshot.bytes <<= 10;
    snapshots.push_back(std::move(snapshot));
  }
  return snapshots;
}

void SnapshotFolder::Touch(const std::string& name) const {
  utimensat(folder_.get(), name.c_str(), nullptr, 0);
}

UniqueFd SnapshotFolder::Listen(const std::string& name) const {
  UniqueFd listener = SocketAt(folder_, name, bind);
  return listener && listen(listener.get(), SOMAXCONN) == 0 ? std::move(listener) : UniqueFd();
}

UniqueFd SnapshotFolder::Connect(const std::string& name) const {
  UniqueFd connection = SocketAt(folder_, name, connect);
  return connection && IsOwnUser(connection.get()) ? std::move(connection) : UniqueFd();
}

// The connection wakes it, and by the time that it closes, the socket has gone.
void SnapshotFolder::End(const std::string& name) const {
  const UniqueFd connection = Connect(name);
  unlinkat(folder_.get(), name.c_str(), 0);
}

void SnapshotFolder::Shrink(uint64_t bytes) const {
  const std::vector<Snapshot> all = List();
  uint64_t total = 0;
  for (const Snapshot& snapshot : all) total += snapshot.bytes;
  if (total <= bytes) return;
  std::multimap<std::pair<time_t, int64_t>, const Snapshot*> by_last_use;
  for (const Snapshot& snapshot : all) {
    struct stat status = {};
    stat((folder_.ProcPath() + "/" + snapshot.name).c_str(), &status);
    by_last_use.emplace(std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec), &snapshot);
  }
  for (auto next = by_last_use.begin(); total > bytes; ++next) {
    End(next->second->name);
    total -= next->second->bytes;
  }
}

}  // namespace kiln
