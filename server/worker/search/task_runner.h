// Runs the tasks of one search, for as long as its process lives. A finding must not depend on the
// tasks that came before it, so each trial has a new context, and gives every option back.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "server/job/worker.pb.h"

namespace kiln::search {

class TaskRunner {
 public:
  // `on_output_limit` must not return.
  TaskRunner(const v1::CompileRequest& settings, uint64_t max_output_bytes,
             std::function<void()> on_output_limit);
  ~TaskRunner();

  // Fails with UNIMPLEMENTED if the batch makes no sense.
  absl::Status Compile(worker::UnitBatch batch, worker::BatchResults& results);

 private:
  class Workshop;

  absl::Status SetUp(const std::string& bytes);

  const v1::CompileRequest& settings_;
  const uint64_t max_output_bytes_;
  const std::function<void()> on_output_limit_;
  std::unique_ptr<Workshop> workshop_;
};

}  // namespace kiln::search
