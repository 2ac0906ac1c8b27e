// The Admin RPCs.
#pragma once

#include <functional>

#include "kiln/v1/service.grpc.pb.h"

namespace kiln {

class AdminService final : public v1::Admin::Service {
 public:
  // `drain` returns once the daemon's jobs have ended.
  AdminService(std::function<v1::ServerStatus()> status, std::function<void()> drain)
      : status_(std::move(status)), drain_(std::move(drain)) {}

  grpc::Status GetStatus(grpc::ServerContext*, const v1::GetStatusRequest*,
                         v1::ServerStatus* status) override {
    *status = status_();
    return grpc::Status::OK;
  }

  grpc::Status Shutdown(grpc::ServerContext*, const v1::ShutdownRequest*,
                        v1::ShutdownResponse*) override {
    drain_();
    return grpc::Status::OK;
  }

 private:
  std::function<v1::ServerStatus()> status_;
  std::function<void()> drain_;
};

}  // namespace kiln
