// A place on the network that keeps bytes by key. Nothing here signs an entry, keeps to a deadline
// or queues a write: the cache does those, alike for every store.
//
// No error holds a secret, or quotes a URL that could. Its code tells two kinds of fault apart:
//
//   FAILED_PRECONDITION   the store is there, and refuses this, as when it is full
//   any other             the store is of no use for now
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"

namespace kiln::remote {

// Redis serves nobody else while it copies a value, and a look-up must end in time.
inline constexpr size_t kMaxValueBytes = 16 << 20;

// The --shared-cache flags.
struct Settings {
  std::string url;
  std::filesystem::path password_file;
  std::filesystem::path token_file;
  std::filesystem::path ca_file;
  bool allow_insecure = false;
  // How long a look-up waits. Zero is what is usual for the kind of store.
  std::chrono::nanoseconds timeout{};
};

// A key is 64 hexadecimal digits.
struct Write {
  std::string key;
  // Empty to remove the key.
  std::string value;
};

// Opens itself when it is needed, and again after a fault. Its calls block, so no request's thread
// makes them. For one thread at a time.
class Connection {
 public:
  // Takes a key's index and its value, in any order. False abandons the rest.
  using OnValue = std::function<bool(size_t, std::string)>;

  virtual ~Connection() = default;

  // A key without a value is passed over. A value over kMaxValueBytes is cut off.
  virtual absl::Status Get(std::span<const std::string> keys, const OnValue& on_value) = 0;
  // The keys must differ. Gives the indices of the values that the server finds too large.
  virtual absl::StatusOr<std::vector<size_t>> Put(std::span<const Write> writes) = 0;
};

// Thread-safe. It must outlive its connections.
class Store {
 public:
  explicit Store(Settings settings) : settings_(std::move(settings)) {}
  virtual ~Store() = default;

  // After a request to `stop`, the connection's calls soon fail.
  virtual std::unique_ptr<Connection> Connect(std::stop_token stop) const = 0;
  // Whether thousands of keys cost one round trip and no fee. Only such a store is sent units, or
  // is tried while nobody needs it.
  virtual bool HasCheapRequests() const { return false; }

  // The URL holds no secret, and the timeout is filled in.
  const Settings& settings() const { return settings_; }

 private:
  const Settings settings_;
};

using OpenedStore = absl::StatusOr<std::shared_ptr<const Store>>;

// Checks the settings and reads their files. It sends nothing.
OpenedStore OpenStore(Settings settings);

}  // namespace kiln::remote
