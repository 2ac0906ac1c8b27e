#include "server/daemon/cache/disk_store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "proto/common/file_io.h"
#include "proto/common/own_folder.h"
#include "proto/common/status.h"
#include "proto/common/unique_fd.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr size_t kKeyLength = 64;
// A sweep frees a tenth of the limit, so its cost is spread over that many writes.
constexpr double kShareKept = 0.9;

// A file's size in whole disk blocks.
int64_t Footprint(int64_t file_bytes) {
  constexpr int64_t kBlock = 4096;
  return (file_bytes + kBlock - 1) / kBlock * kBlock;
}

// The kernel's own file times are too coarse to order two quick uses.
void MarkUsed(const fs::path& path) {
  const timespec now = absl::ToTimespec(absl::Now());
  const timespec times[] = {now, now};
  // Only a file's owner may give it a chosen time, but any writer may give it the present one.
  if (utimensat(AT_FDCWD, path.c_str(), times, 0) != 0)
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

// Skips what it cannot read, since other daemons change the folder meanwhile.
void ForEachIn(const fs::path& folder, const std::function<void(const fs::path&)>& visit) {
  std::error_code error;
  for (fs::directory_iterator next(folder, error); next != fs::directory_iterator();
       next.increment(error)) {
    visit(next->path());
  }
}

// What a daemon was writing when it died.
void RemoveAbandoned(const fs::path& incoming) {
  ForEachIn(incoming, [](const fs::path& path) {
    std::error_code error;
    if (IsScratchFile(path) && fs::last_write_time(path, error) <
                                   fs::file_time_type::clock::now() - std::chrono::minutes(10))
      fs::remove(path, error);
  });
}

UniqueFd OpenEntry(const fs::path& path) {
  return UniqueFd(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

// Other stores name their files by hashes too, so a name does not show that a file is Kiln's.
bool IsForeign(const fs::path& path) {
  std::string head(kEntryHeadBytes, '\0');
  const ssize_t size = read(OpenEntry(path).get(), head.data(), head.size());
  return size < 0 || !LooksLikeEntry(head.substr(0, size));
}

}  // namespace

absl::Status DiskStore::CheckFolder(const fs::path& folder) {
  RETURN_IF_ERROR(CheckOwnFolder(folder, folder / "entries"));
  return CheckOwnFolder(folder, folder / "incoming");
}

DiskStore::DiskStore(const fs::path& folder, uint64_t max_bytes)
    : folder_(folder),
      entries_(folder / "entries"),
      incoming_(folder / "incoming"),
      usage_file_(entries_ / "kiln-v2.usage"),
      max_bytes_(static_cast<int64_t>(max_bytes)),
      sweeper_([this](const std::stop_token& stop) { SweepOnRequest(stop); }) {
  if (CheckFolder(folder_).ok()) RemoveAbandoned(incoming_);
  if (const auto total = ReadUsage(usage_file_); !total || total->bytes > max_bytes_)
    RequestSweep();
}

fs::path DiskStore::PathOf(const CacheKey& key) const { return entries_ / key.substr(0, 2) / key; }

absl::StatusOr<std::string> DiskStore::Find(const CacheKey& key, uint64_t max_value_bytes,
                                            const MayUnpack& may_unpack) {
  return Read(key, max_value_bytes, /*counts_as_use=*/true, may_unpack);
}

absl::StatusOr<std::string> DiskStore::Read(const CacheKey& key, uint64_t max_value_bytes,
                                            bool counts_as_use, const MayUnpack& may_unpack) {
  const fs::path path = PathOf(key);
  const UniqueFd file = OpenEntry(path);
  // By its descriptor, since a folder that has passed its check could be swapped for another.
  if (struct stat info = {}; !file || fstat(file.get(), &info) != 0 || !IsTrusted(info))
    return absl::NotFoundError("");
  ASSIGN_OR_RETURN(const std::string entry, ReadToEnd(file.get(), path, INT_MAX));
  absl::StatusOr<std::string> value = DecodeEntry(key, entry, max_value_bytes, may_unpack);
  if (value.ok() && counts_as_use) MarkUsed(path);
  if (absl::IsDataLoss(value.status())) Remove(key);
  return value;
}

bool DiskStore::IsTrusted(const struct stat& file) const {
  if (IsStrangers(file)) return false;
  struct stat folder = {};
  return !ModeLetsOthersWrite(file) || (stat(folder_.c_str(), &folder) == 0 &&
                                        !IsStrangers(folder) && !ModeLetsOthersEnter(folder));
}

void DiskStore::Remove(const CacheKey& key) {
  const fs::path path = PathOf(key);
  if (struct stat file = {}; stat(path.c_str(), &file) == 0 && unlink(path.c_str()) == 0)
    Adjust({-Footprint(file.st_size), -1}).IgnoreError();
}

absl::Status DiskStore::Insert(const CacheKey& key, std::string_view value) {
  return InsertAll(std::array{Write(key, value)}).front();
}

std::vector<absl::Status> DiskStore::InsertAll(std::span<const Write> writes) {
  struct Pending {
    size_t number;
    std::string entry;
    Usage growth;
  };
  std::vector<absl::Status> statuses(writes.size());
  std::map<CacheKey, Pending> pending;
  std::set<std::string> folders;
  const auto prepare = [&](size_t number) -> absl::Status {
    const auto& [key, value] = writes[number];
    ASSIGN_OR_RETURN(std::string entry, EncodeEntry(key, value));
    Usage growth = {Footprint(std::ssize(entry)), 1};
    // An entry this large would evict all the others, and then itself.
    if (static_cast<double>(growth.bytes) > static_cast<double>(max_bytes_) * kShareKept)
      return absl::OkStatus();
    const fs::path path = PathOf(key);
    // The folders are made each time, since someone may delete them at any moment.
    for (const fs::path& folder : {incoming_, path.parent_path()}) {
      if (!folders.contains(folder)) RETURN_IF_ERROR(CreateOwnFolder(folder_, folder));
      folders.insert(folder);
    }
    if (struct stat old = {}; stat(path.c_str(), &old) == 0)
      growth = growth - Usage{Footprint(old.st_size), 1};
    pending[key] = {number, std::move(entry), growth};
    return absl::OkStatus();
  };
  for (size_t number = 0; number < writes.size(); ++number) statuses[number] = prepare(number);
  if (pending.empty()) return statuses;

  Usage growth;
  for (const auto& [key, write] : pending) growth = growth + write.growth;
  const absl::Status counted = Adjust(growth);
  for (const auto& [key, write] : pending) {
    absl::Status& status = statuses[write.number];
    status =
        counted.ok() ? ReplaceFile(PathOf(key), write.entry, incoming_, kOwnFileMode) : counted;
    if (status.ok()) {
      MarkUsed(PathOf(key));
    } else if (counted.ok()) {
      Adjust(Usage() - write.growth).IgnoreError();
    }
  }
  if (const auto total = ReadUsage(usage_file_);
      counted.ok() && (!total || total->bytes > max_bytes_))
    RequestSweep();
  return statuses;
}

// A total that is unknown stays so until a sweep has counted.
absl::Status DiskStore::Adjust(Usage change) {
  return UpdateUsage(usage_file_,
                     [&](std::optional<Usage> total) {
                       return total ? std::optional(*total + change) : total;
                     })
      .status();
}

std::vector<DiskStore::Listed> DiskStore::List() const {
  std::vector<Listed> listed;
  ForEachIn(entries_, [&](const fs::path& shard) {
    ForEachIn(shard, [&](const fs::path& path) {
      // Whatever else someone has put here is not ours to delete.
      CacheKey key = path.filename();
      struct stat file = {};
      if (key.size() != kKeyLength || !std::ranges::all_of(key, absl::ascii_isxdigit) ||
          path != PathOf(key) || lstat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode))
        return;
      listed.push_back({std::move(key), Footprint(file.st_size),
                        absl::ToUnixNanos(absl::TimeFromTimespec(file.st_mtim))});
    });
  });
  return listed;
}

absl::Status DiskStore::Sweep(int64_t target_bytes) {
  if (const absl::Status own = CheckFolder(folder_); !own.ok())
    return absl::FailedPreconditionError(own.message());
  // One sweep at a time, or two would each evict the same excess.
  const MutexLock own_turn(sweeping_);
  const UniqueFd turn(open(entries_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!turn) return absl::OkStatus();
  if (flock(turn.get(), LOCK_EX | LOCK_NB) != 0)
    return absl::AbortedError("another sweep is under way; try again");

  RemoveAbandoned(incoming_);
  // From here on writers add to the total, even if it was unknown. A read-only folder fails here.
  ASSIGN_OR_RETURN(const auto before, UpdateUsage(usage_file_, [](std::optional<Usage> total) {
                     return total.value_or(Usage());
                   }));
  std::vector<Listed> listed = List();
  Usage kept = {0, std::ssize(listed)};
  for (const Listed& entry : listed) kept.bytes += entry.bytes;

  absl::Status status;
  if (kept.bytes > max_bytes_ || target_bytes < 0) {
    std::ranges::sort(listed, {}, &Listed::last_use);
    for (auto entry = listed.begin(); entry != listed.end() && kept.bytes > target_bytes; ++entry) {
      const bool is_foreign = IsForeign(PathOf(entry->key));
      if (!is_foreign && unlink(PathOf(entry->key).c_str()) != 0 && errno != ENOENT) {
        status = SystemError(absl::StatusCode::kFailedPrecondition,
                             "cannot remove " + PathOf(entry->key).string());
        continue;
      }
      kept = kept - Usage{entry->bytes, 1};
      if (!is_foreign && target_bytes >= 0) ++evictions_;
    }
  }
  status.Update(Adjust(kept - before.value_or(Usage())));
  return status;
}

absl::Status DiskStore::Clear() {
  const absl::Status status = Sweep(/*target_bytes=*/-1);
  return absl::IsUnavailable(status) ? absl::FailedPreconditionError(status.message()) : status;
}

DiskStore::Checked DiskStore::Check() {
  Checked checked;
  for (const Listed& entry : List()) {
    if (IsForeign(PathOf(entry.key))) continue;
    ++checked.entries;
    if (absl::IsDataLoss(Read(entry.key, INT_MAX, /*counts_as_use=*/false).status()))
      ++checked.damaged;
  }
  RequestSweep();
  return checked;
}

void DiskStore::RequestSweep() {
  const MutexLock lock(mutex_);
  needs_sweep_ = true;
  sweep_wanted_.notify_one();
}

void DiskStore::SweepOnRequest(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  // A sweep that is wanted when the daemon stops still runs, so a saved folder is within its size.
  while (sweep_wanted_.wait(lock, stop, [&]() KILN_REQUIRES(mutex_) { return needs_sweep_; })) {
    needs_sweep_ = false;
    lock.unlock();
    const absl::Status status =
        Sweep(static_cast<int64_t>(static_cast<double>(max_bytes_) * kShareKept));
    lock.lock();
    // The other daemon's sweep may have listed the folder before this one's last write.
    if (absl::IsAborted(status) &&
        !sweep_wanted_.wait_for(lock, stop, std::chrono::milliseconds(100),
                                [&] { return stop.stop_requested(); })) {
      needs_sweep_ = true;
    }
  }
}

}  // namespace kiln
