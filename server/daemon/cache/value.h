// What the cache's tiers hand to each other.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/daemon/cache/key.h"

namespace kiln {

// Shared, so that memory, the pending writes and a job need only one copy. Null is a miss.
using CachedValue = std::shared_ptr<const std::string>;

struct KeyedValue {
  CacheKey key;
  CachedValue value;
};

// Tells the operator of a fault that the cache has absorbed. Called on any thread.
using Warn = std::function<void(const std::string&)>;

}  // namespace kiln
