#include "server/service/admin_service.h"

#include "server/service/grpc_status.h"

namespace kiln {
namespace {

grpc::Status NoCache() {
  return {grpc::FAILED_PRECONDITION,
          "this daemon has no cache; start it with --cache-dir, and without --no-cache"};
}

}  // namespace

grpc::Status AdminService::GetStatus(grpc::ServerContext*, const v1::GetStatusRequest*,
                                     v1::ServerStatus* status) {
  *status = status_();
  return grpc::Status::OK;
}

grpc::Status AdminService::Shutdown(grpc::ServerContext*, const v1::ShutdownRequest*,
                                    v1::ShutdownResponse*) {
  drain_();
  return grpc::Status::OK;
}

grpc::Status AdminService::GetCacheStats(grpc::ServerContext*, const v1::GetCacheStatsRequest*,
                                         v1::CacheStats* stats) {
  if (cache_ == nullptr) return NoCache();
  *stats = cache_->Stats();
  return grpc::Status::OK;
}

grpc::Status AdminService::ClearCache(grpc::ServerContext* context, const v1::ClearCacheRequest*,
                                      v1::ClearCacheResponse*) {
  return cache_ == nullptr ? NoCache() : ToGrpc(cache_->Clear(), *context);
}

grpc::Status AdminService::VerifyCache(grpc::ServerContext*, const v1::VerifyCacheRequest*,
                                       v1::VerifyCacheResponse* response) {
  if (cache_ == nullptr) return NoCache();
  *response = cache_->Check();
  return grpc::Status::OK;
}

}  // namespace kiln
