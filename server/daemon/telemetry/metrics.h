// Counts and times the calls, for Prometheus. Every label has a fixed set of values, and none is a
// user's text. Thread-safe.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <atomic>
#include <chrono>

#include "absl/status/status.h"

namespace kiln {

class Metrics {
 public:
  Metrics();

  // `outcome` is as in ServerStatus.finished_jobs.
  void CountRequest(const std::string& outcome);
  // Does nothing for a status that is not a refusal.
  void CountRefusal(const absl::Status& status);
  void CountRefusedConnection();
  // Does nothing for an empty reason. Its label has the words before any colon, which are Kiln's.
  void CountWhole(std::string_view reason);
  void TimeRequest(bool cache_hit, std::chrono::duration<double> elapsed);
  void TimeWait(bool interactive, double seconds);

  // These and `gauges`, in Prometheus's text format.
  std::string Render(std::vector<prometheus::MetricFamily> gauges) const;

 private:
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& requests_;
  prometheus::Family<prometheus::Counter>& refusals_;
  prometheus::Family<prometheus::Counter>& wholes_;
  std::atomic<int64_t> whole_reasons_ = 0;
  const std::array<prometheus::Histogram*, 2> durations_;
  const std::array<prometheus::Histogram*, 2> waits_;
};

}  // namespace kiln
