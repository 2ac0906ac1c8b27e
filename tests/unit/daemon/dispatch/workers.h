// Real worker processes and a queue, for the tests of dispatch.
#pragma once

#include <filesystem>
#include <thread>

#include "server/daemon/pool/pool.h"
#include "server/daemon/queue/queue.h"

namespace kiln {

inline v1::Limits TestLimits(uint32_t workers) {
  v1::Limits limits;
  limits.set_workers(workers);
  limits.set_queue_jobs(4);
  limits.set_job_timeout_seconds(60);
  limits.set_memory_bytes(uint64_t{8} << 30);
  limits.set_job_memory_bytes(1 << 30);
  limits.set_queue_bytes(1 << 24);
  limits.set_max_input_bytes(1 << 20);
  limits.set_max_output_bytes(1 << 20);
  return limits;
}

inline std::unique_ptr<Pool> StartPool(const v1::Limits& limits) {
  const auto tests = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return Pool::Start(tests / "../bin/kiln-worker", limits).value();
}

inline v1::CompileRequest RequestFor(const std::string& module) {
  v1::CompileRequest request;
  request.add_inputs()->set_name("m.ll");
  request.mutable_inputs(0)->set_data(module);
  return request;
}

inline const JobHooks& NeverCancelled() {
  static const JobHooks hooks = {absl::OkStatus, [](v1::Phase) {}};
  return hooks;
}

// For another thread to get somewhere. tests/unit/test_googletest.py ends a test that never does.
inline void WaitUntil(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace kiln
