#include "client/kiln-frontend/snapshots/shelf.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

namespace kiln::frontend {
namespace {

constexpr size_t kMostOfOneKey = 6;

// By way of the open folder, since a socket's path must be short.
UniqueFd SocketAt(const UniqueFd& folder, const std::string& name, decltype(&connect) attach) {
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  (folder.ProcPath() + "/" + name).copy(address.sun_path, sizeof(address.sun_path) - 1);
  // A snapshot that has stopped accepting must not hold up its callers.
  UniqueFd made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (attach(made.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0) return {};
  fcntl(made.get(), F_SETFL, 0);
  return made;
}

}  // namespace

bool IsOwnUser(int socket) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

Shelf::Shelf(const cc::Start::Snapshots& settings, std::string key, std::string context,
             llvm::StringRef text)
    : settings_(settings),
      key_(std::move(key)),
      context_(std::move(context)),
      text_(text),
      folder_(open(settings.folder().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {
  for (Snapshot& snapshot : List()) {
    if (!snapshot.name.starts_with(key_)) continue;
    if (snapshot.prefix <= text.size() && snapshot.name.starts_with(StemFor(snapshot.prefix))) {
      utimensat(folder_.get(), snapshot.name.c_str(), nullptr, 0);
      fitting_.push_back(std::move(snapshot));
    } else {
      Drop(snapshot.name);
    }
  }
  std::ranges::sort(fitting_, {}, &Snapshot::prefix);
}

void Shelf::DropBest() {
  Drop(fitting_.back().name);
  fitting_.pop_back();
}

UniqueFd Shelf::Connect(const std::string& name) const {
  UniqueFd connection = SocketAt(folder_, name, connect);
  return connection && IsOwnUser(connection.get()) ? std::move(connection) : UniqueFd();
}

UniqueFd Shelf::Add(size_t prefix, uint64_t bytes, std::string& path) {
  if (prefix > text_.size() || bytes > settings_.max_bytes()) return {};
  const std::string name = absl::StrCat(StemFor(prefix), bytes >> 10);
  if (llvm::any_of(fitting_, [&](const Snapshot& other) { return other.prefix == prefix; }))
    return {};
  UniqueFd listener = SocketAt(folder_, name, bind);
  if (!listener || listen(listener.get(), SOMAXCONN) != 0) return {};
  fitting_.push_back({name, prefix, bytes});
  std::ranges::sort(fitting_, {}, &Snapshot::prefix);
  Thin(prefix);
  // Each job looks after it has added, so jobs that add at once still end within the budget.
  MakeRoom(settings_.max_bytes());
  path = settings_.folder() + "/" + name;
  return listener;
}

std::vector<Shelf::Snapshot> Shelf::List() const {
  std::vector<Snapshot> snapshots;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_.ProcPath(), error), end;
       !error && entry != end; entry.increment(error)) {
    Snapshot snapshot = {.name = entry->path().filename()};
    llvm::SmallVector<llvm::StringRef, 4> parts;
    llvm::StringRef(snapshot.name).split(parts, '-');
    if (parts.size() != 4 || !llvm::to_integer(parts[1], snapshot.prefix) ||
        !llvm::to_integer(parts[3], snapshot.bytes))
      continue;
    snapshot.bytes <<= 10;
    snapshots.push_back(std::move(snapshot));
  }
  return snapshots;
}

std::string Shelf::StemFor(size_t prefix) const {
  llvm::BLAKE3 hash;
  hash.update(context_);
  hash.update(text_.take_front(prefix));
  // The snapshot compares the bytes themselves.
  return absl::StrCat(key_, "-", prefix, "-", llvm::toHex(hash.final<12>()), "-");
}

// The connection wakes it, and by the time that it closes, the socket has gone.
void Shelf::Drop(const std::string& name) const {
  const UniqueFd connection = Connect(name);
  unlinkat(folder_.get(), name.c_str(), 0);
}

// The first two have the includes. Of the rest, the one that is closest to the last adds least.
void Shelf::Thin(size_t keep) {
  if (fitting_.size() <= kMostOfOneKey) return;
  const auto gain = [&](const Snapshot& snapshot) {
    return snapshot.prefix == keep ? SIZE_MAX : snapshot.prefix - (&snapshot - 1)->prefix;
  };
  const auto least = std::ranges::min_element(fitting_.begin() + 2, fitting_.end(), {}, gain);
  Drop(least->name);
  fitting_.erase(least);
}

void Shelf::MakeRoom(uint64_t bytes) {
  std::vector<Snapshot> all = List();
  uint64_t total = 0;
  for (const Snapshot& snapshot : all) total += snapshot.bytes;
  if (total <= bytes) return;
  std::multimap<std::pair<time_t, int64_t>, const Snapshot*> by_last_use;
  for (const Snapshot& snapshot : all) {
    struct stat status = {};
    fstatat(folder_.get(), snapshot.name.c_str(), &status, 0);
    by_last_use.emplace(std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec), &snapshot);
  }
  for (auto next = by_last_use.begin(); total > bytes; ++next) {
    Drop(next->second->name);
    total -= next->second->bytes;
  }
}

}  // namespace kiln::frontend
