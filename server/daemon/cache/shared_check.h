// `kiln cache check`: tries a store as the cache would use it, on a connection of its own.
#pragma once

#include "kiln/v1/service.pb.h"
#include "server/daemon/remote/store.h"

namespace kiln {

v1::CheckSharedCacheResponse CheckStore(const remote::Store& store, bool read_only,
                                        const std::function<bool()>& is_cancelled);

}  // namespace kiln
