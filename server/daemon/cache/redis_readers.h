// Reads from Redis within a fixed time, whatever Redis, the network or the resolver does.
//
// A few threads hold the connections, and a caller waits for one of them until a deadline. After
// one failure Redis is passed by, at no cost, until it answers the trial read that goes out each
// second. Thread-safe.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <thread>

#include "proto/common/mutex.h"
#include "server/daemon/cache/redis_connection.h"
#include "server/daemon/cache/value.h"

namespace kiln {

class RedisReaders {
 public:
  RedisReaders(RedisServer server, uint64_t max_value_bytes, Warn warn);

  // The values of the first keys, as many as came in time. A key without one gives "", and a longer
  // value than `max_value_bytes` is cut off.
  std::vector<std::string> Get(const std::vector<std::string>& keys);

  bool reachable() const { return reachable_; }
  uint64_t errors() const { return errors_; }

 private:
  struct LookUp;

  void Serve(const std::stop_token& stop, bool pings);
  void Read(RedisConnection& connection, LookUp& look_up);
  void Note(const absl::Status& status);

  const RedisServer server_;
  const uint64_t max_value_bytes_;
  const Warn warn_;
  std::atomic<bool> reachable_ = true;
  std::atomic<uint64_t> errors_ = 0;

  Mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<std::shared_ptr<LookUp>> pending_ KILN_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_;
};

}  // namespace kiln
