// The Admin RPCs.
#pragma once

#include <functional>

#include "kiln/v1/service.grpc.pb.h"
#include "server/daemon/access/access.h"
#include "server/daemon/cache/result_cache.h"
#include "server/daemon/telemetry/job_log.h"

namespace kiln {

class AdminService final : public v1::Admin::Service {
 public:
  // `cache` may be null. `drain` returns once the daemon's jobs have ended.
  AdminService(const Access& access, JobLog& log, ResultCache* cache,
               std::function<v1::ServerStatus()> status, std::function<void()> drain)
      : access_(access),
        log_(log),
        cache_(cache),
        status_(std::move(status)),
        drain_(std::move(drain)) {}

  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest*,
                         v1::ServerStatus* status) override;
  grpc::Status Shutdown(grpc::ServerContext* context, const v1::ShutdownRequest*,
                        v1::ShutdownResponse*) override;
  grpc::Status GetCacheStats(grpc::ServerContext* context, const v1::GetCacheStatsRequest*,
                             v1::CacheStats* stats) override;
  grpc::Status ClearCache(grpc::ServerContext* context, const v1::ClearCacheRequest*,
                          v1::ClearCacheResponse*) override;
  grpc::Status VerifyCache(grpc::ServerContext* context, const v1::VerifyCacheRequest*,
                           v1::VerifyCacheResponse* response) override;
  grpc::Status CheckSharedCache(grpc::ServerContext* context, const v1::CheckSharedCacheRequest*,
                                v1::CheckSharedCacheResponse* response) override;

 private:
  grpc::Status IfAllowed(grpc::ServerContext& context, const char* call, Role needed,
                         const std::function<absl::Status()>& act);
  absl::Status CheckHasCache() const;

  const Access& access_;
  JobLog& log_;
  ResultCache* cache_;
  std::function<v1::ServerStatus()> status_;
  std::function<void()> drain_;
};

}  // namespace kiln
