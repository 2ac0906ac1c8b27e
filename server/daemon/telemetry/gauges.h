// The metrics that are read from the daemon's parts when Prometheus asks, and not counted as calls
// end.
#pragma once

#include <prometheus/metric_family.h>

#include <chrono>
#include <vector>

#include "server/daemon/cache/result_cache.h"
#include "server/daemon/pool/pool.h"
#include "server/daemon/queue/queue.h"

namespace kiln {

class Gauges {
 public:
  void AddDaemon(const Pool& pool, const Queue::Load& load, uint32_t connections);
  void AddCredentials(bool stale);
  void AddCertificate(std::chrono::system_clock::time_point expiry);
  void AddCache(const ResultCache& cache);
  void AddProcess(std::chrono::system_clock::time_point started);

  const std::vector<prometheus::MetricFamily>& families() const { return families_; }

 private:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  // A name that ends in "_total" is a counter. A family's series must be added in a row.
  void Add(const std::string& name, const char* help, double value, Labels labels = {});

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace kiln
