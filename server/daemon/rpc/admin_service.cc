#include "server/daemon/rpc/admin_service.h"

#include "proto/common/status.h"
#include "server/daemon/rpc/grpc_status.h"

namespace kiln {

grpc::Status AdminService::GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest*,
                                     v1::ServerStatus* status) {
  return IfAllowed(*context, "GetStatus", Role::kReadOnly, [&] {
    *status = status_();
    return absl::OkStatus();
  });
}

grpc::Status AdminService::Shutdown(grpc::ServerContext* context, const v1::ShutdownRequest*,
                                    v1::ShutdownResponse*) {
  return IfAllowed(*context, "Shutdown", Role::kAdmin, [&] {
    drain_();
    return absl::OkStatus();
  });
}

grpc::Status AdminService::GetCacheStats(grpc::ServerContext* context,
                                         const v1::GetCacheStatsRequest*, v1::CacheStats* stats) {
  return IfAllowed(*context, "GetCacheStats", Role::kReadOnly, [&] {
    if (cache_ != nullptr) *stats = cache_->Stats();
    return CheckHasCache();
  });
}

grpc::Status AdminService::ClearCache(grpc::ServerContext* context, const v1::ClearCacheRequest*,
                                      v1::ClearCacheResponse*) {
  return IfAllowed(*context, "ClearCache", Role::kAdmin,
                   [&] { return cache_ != nullptr ? cache_->Clear() : CheckHasCache(); });
}

grpc::Status AdminService::VerifyCache(grpc::ServerContext* context, const v1::VerifyCacheRequest*,
                                       v1::VerifyCacheResponse* response) {
  return IfAllowed(*context, "VerifyCache", Role::kAdmin, [&] {
    if (cache_ != nullptr) *response = cache_->Check();
    return CheckHasCache();
  });
}

grpc::Status AdminService::CheckSharedCache(grpc::ServerContext* context,
                                            const v1::CheckSharedCacheRequest*,
                                            v1::CheckSharedCacheResponse* response) {
  return IfAllowed(*context, "CheckSharedCache", Role::kAdmin, [&]() -> absl::Status {
    RETURN_IF_ERROR(CheckHasCache());
    ASSIGN_OR_RETURN(*response, cache_->CheckShared([&] { return context->IsCancelled(); }));
    return absl::OkStatus();
  });
}

grpc::Status AdminService::IfAllowed(grpc::ServerContext& context, const char* call, Role needed,
                                     const std::function<absl::Status()>& act) {
  Origin origin;
  const absl::Status access = access_.Check(context, needed, origin);
  if (!access.ok() || needed == Role::kAdmin) log_.RecordAccess(origin, call, access);
  return ToGrpc(access.ok() ? act() : access, context);
}

absl::Status AdminService::CheckHasCache() const {
  if (cache_ != nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "this daemon has no cache; start it with --cache-dir, and without --no-cache");
}

}  // namespace kiln
