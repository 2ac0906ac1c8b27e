#include "server/daemon/telemetry/gauges.h"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "absl/time/time.h"

namespace kiln {
namespace {

double CountFiles(const char* folder) {
  std::error_code error;
  double count = 0;
  for (std::filesystem::directory_iterator next(folder, error); next != decltype(next)();
       next.increment(error)) {
    ++count;
  }
  return count;
}

}  // namespace

void Gauges::AddDaemon(const Pool& pool, const Queue::Load& load, uint32_t connections) {
  const v1::Capabilities& capabilities = pool.capabilities();
  const v1::Limits& limits = capabilities.limits();
  Add("kiln_build_info", "Kiln's version and the compiler's identity.", 1,
      {{"version", KILN_VERSION}, {"compiler", capabilities.compiler_identity()}});
  Add("kiln_draining", "1 once the daemon admits no more jobs.", load.closed);
  Add("kiln_workers", "Jobs that may run at once.", limits.workers());
  Add("kiln_running_jobs", "Workers that are in use.", load.running);
  for (const bool interactive : {false, true}) {
    Add("kiln_queued_jobs", "Jobs that are admitted and have not started.",
        interactive ? load.queued_interactive : load.queued - load.queued_interactive,
        {{"priority", interactive ? "interactive" : "batch"}});
  }
  Add("kiln_queue_limit_jobs", "Jobs that may wait.", limits.queue_jobs());
  Add("kiln_queue_bytes", "Requests and unsent replies in memory.", load.bytes);
  Add("kiln_queue_limit_bytes", "The bound on kiln_queue_bytes.", limits.queue_bytes());
  Add("kiln_reserved_memory_bytes", "What the running jobs are expected to use.",
      load.reserved_memory);
  Add("kiln_memory_limit_bytes", "For the daemon and its jobs.", limits.memory_bytes());
  const Pool::Health health = pool.health();
  Add("kiln_worker_restarts_total", "Restarts of the warm parent.", health.parent_restarts);
  Add("kiln_job_reruns_total", "Jobs that were killed from outside, and run again.",
      health.rerun_jobs);
  Add("kiln_connections", "Open connections from clients.", connections);
  Add("kiln_connections_limit", "The bound on kiln_connections.", limits.max_connections());
}

void Gauges::AddCredentials(bool stale) {
  Add("kiln_credentials_stale", "1 while a file of tokens or certificates is wrong or unreadable.",
      stale);
}

void Gauges::AddCertificate(std::chrono::system_clock::time_point expiry) {
  Add("kiln_certificate_expiry_timestamp_seconds", "Of the daemon's own, since the Unix epoch.",
      std::chrono::duration<double>(expiry.time_since_epoch()).count());
}

void Gauges::AddCache(const ResultCache& cache) {
  const v1::CacheStats stats = cache.Stats();
  for (const bool hit : {true, false}) {
    Add("kiln_cache_answers_total", "Requests that could have been cached, by their answer.",
        hit ? stats.hits() : stats.misses(), {{"result", hit ? "hit" : "miss"}});
  }
  for (const auto kind : {ResultCache::kResult, ResultCache::kUnit, ResultCache::kRecord}) {
    for (const auto tier : {ResultCache::kMemory, ResultCache::kDisk, ResultCache::kShared}) {
      for (const bool hit : {true, false}) {
        Add("kiln_cache_lookups_total", "Look-ups in each tier.", cache.look_ups(kind, tier, hit),
            {{"kind", ResultCache::kKindNames[kind]},
             {"tier", ResultCache::kTierNames[tier]},
             {"result", hit ? "hit" : "miss"}});
      }
    }
  }
  for (const bool disk : {false, true}) {
    Add("kiln_cache_size_bytes", "What a tier holds.",
        disk ? stats.size_bytes() : cache.memory_bytes(), {{"tier", disk ? "disk" : "memory"}});
  }
  for (const bool disk : {false, true}) {
    Add("kiln_cache_limit_bytes", "What a tier may hold.",
        disk ? stats.max_size_bytes() : cache.options().max_memory_bytes,
        {{"tier", disk ? "disk" : "memory"}});
  }
  Add("kiln_cache_evictions_total", "Entries removed from disk for room.", stats.evictions());
  Add("kiln_cache_damaged_entries_total", "Entries on disk that failed their checksum.",
      stats.damaged_entries());
  Add("kiln_cache_failed_writes_total", "Entries that did not reach the disk.",
      stats.failed_writes());
  Add("kiln_cache_verified_total", "Hits that were compiled again.", stats.verified_hits());
  Add("kiln_cache_verify_mismatches_total", "Hits that differed from a fresh compile.",
      stats.verify_mismatches());
  if (!stats.has_shared()) return;

  const v1::CacheStats::Shared& shared = stats.shared();
  Add("kiln_shared_cache_up", "1 while the shared cache answers.", shared.reachable());
  Add("kiln_shared_cache_errors_total", "Failed look-ups, writes and trial reads.",
      shared.errors());
  Add("kiln_shared_cache_rejected_entries_total", "Entries with a wrong signature.",
      shared.rejected_entries());
  Add("kiln_shared_cache_writes_total", "Entries written to the shared cache.", shared.writes());
  Add("kiln_shared_cache_dropped_writes_total", "Entries that did not reach the shared cache.",
      shared.dropped_writes());
}

void Gauges::AddProcess(std::chrono::system_clock::time_point started) {
  timespec used = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  uint64_t pages = 0;
  uint64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident_pages;
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);

  Add("process_start_time_seconds", "Since the Unix epoch.",
      std::chrono::duration<double>(started.time_since_epoch()).count());
  Add("process_cpu_seconds_total", "The daemon's own, without its workers'.",
      absl::ToDoubleSeconds(absl::DurationFromTimespec(used)));
  Add("process_resident_memory_bytes", "The daemon's own, without its workers'.",
      resident_pages * sysconf(_SC_PAGESIZE));
  Add("process_open_fds", "Open descriptors.", CountFiles("/proc/self/fd"));
  Add("process_max_fds", "The bound on process_open_fds.", files.rlim_cur);
  Add("process_threads", "Threads.", CountFiles("/proc/self/task"));
}

void Gauges::Add(const std::string& name, const char* help, double value, Labels labels) {
  using prometheus::MetricType;
  if (families_.empty() || families_.back().name != name) {
    families_.push_back(
        {name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge, {}});
  }
  prometheus::ClientMetric& series = families_.back().metric.emplace_back();
  series.label = std::move(labels);
  series.counter.value = series.gauge.value = value;
}

}  // namespace kiln
