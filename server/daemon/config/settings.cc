#include "server/daemon/config/settings.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "proto/common/own_folder.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "proto/common/ulimits.h"
#include "server/daemon/config/resources.h"
#include "server/daemon/config/secrets.h"

namespace kiln {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kGiB = 1 << 30;
constexpr uint64_t kMaxMessageBytes = 16 * kMiB;

absl::Status ForFlag(const char* flag, const absl::Status& status) {
  return status.ok() ? status
                     : absl::InvalidArgumentError(absl::StrCat(flag, ": ", status.message()));
}

absl::Status DeriveLimits(const GivenSettings& given, DaemonOptions& options) {
  if (given.job_timeout.count() == 0 || options.stall_timeout.count() == 0)
    return absl::InvalidArgumentError("--job-timeout and --stall-timeout must be more than 0");
  if (given.memory > 0 && given.memory < 128 * kMiB)
    return absl::InvalidArgumentError("--memory must be 128MiB or more; give a unit, as in 8GiB");
  // The warm worker maps this much before a job has any, and each process has the limit to itself.
  constexpr uint64_t kWorkerMappedBytes = 256 * kMiB;
  const uint64_t ulimit = MemoryUlimit();
  if (const uint64_t needed = kWorkerMappedBytes + std::max(given.job_memory, 128 * kMiB);
      ulimit < needed) {
    return absl::FailedPreconditionError(absl::StrCat(
        "`ulimit -v` or `ulimit -d` is ", FormatBytes(ulimit), ", and a job needs ",
        FormatBytes(needed), "; raise it", given.job_memory > 0 ? ", or lower --job-memory" : ""));
  }

  constexpr uint64_t kMemoryForWorker = 512 * kMiB;
  const auto given_or = [](uint64_t value, uint64_t usual) { return value > 0 ? value : usual; };
  const Resources usable = UsableResources();
  const uint64_t memory = given_or(given.memory, usable.memory_bytes);
  // What the daemon's own buffers are shares of. Threads and copies take the rest of a ulimit.
  const uint64_t own_memory = std::min(memory, ulimit / 3);
  // A worker takes about four tasks.
  const uint64_t most_workers = std::max<uint64_t>(AffordableThreads(4 * usable.cores) / 4, 1);
  v1::Limits& limits = options.limits;
  limits.set_memory_bytes(memory);
  limits.set_workers(
      given_or(given.workers, std::clamp<uint64_t>(memory / kMemoryForWorker, 1, most_workers)));
  limits.set_job_timeout_seconds(std::chrono::duration<double>(given.job_timeout).count());
  limits.set_job_memory_bytes(given_or(
      given.job_memory, std::min({4 * kGiB, memory / 4 * 3, ulimit - kWorkerMappedBytes})));
  limits.set_max_input_bytes(given_or(given.max_input, std::min(256 * kMiB, own_memory / 4)));
  limits.set_max_output_bytes(given_or(given.max_output, std::min(256 * kMiB, own_memory / 4)));
  limits.set_max_message_bytes(kMaxMessageBytes);
  limits.set_queue_jobs(given.queue_jobs);
  // A job that is larger than this gets in only while the daemon is idle.
  limits.set_queue_bytes(given_or(
      given.queue_bytes, std::max(limits.max_input_bytes(), std::min(kGiB, own_memory / 8))));
  limits.set_max_connections(given.max_connections);
  options.cache.max_memory_bytes =
      given_or(options.cache.max_memory_bytes, std::min(256 * kMiB, own_memory / 16));
  options.grpc_buffer_bytes = std::clamp(own_memory / 4, 4 * kMaxMessageBytes, kGiB);
  return absl::OkStatus();
}

bool IsWildcard(const Address& address) {
  return address.host == "0.0.0.0" || address.host == "[::]";
}

absl::Status ParseAddresses(const GivenSettings& given, DaemonOptions& options) {
  if (given.listen.empty())
    return absl::InvalidArgumentError("--listen is required; give unix:PATH or HOST:PORT");
  const absl::StatusOr<Address> address = Address::Parse(given.listen);
  RETURN_IF_ERROR(ForFlag("--listen", address.status()));
  options.address = *address;
  if (given.metrics_listen.empty()) return absl::OkStatus();
  const absl::StatusOr<Address> metrics = Address::Parse(given.metrics_listen);
  if (!metrics.ok() || metrics->IsUnix())
    return absl::InvalidArgumentError("--metrics-listen: write HOST:PORT");
  if (metrics->port != 0 && metrics->port == address->port &&
      (metrics->host == address->host || IsWildcard(*metrics) || IsWildcard(*address))) {
    return absl::InvalidArgumentError("--metrics-listen has the port of --listen; choose another");
  }
  options.metrics_address = *metrics;
  return absl::OkStatus();
}

absl::Status LoadAccess(const GivenSettings& given, const Address& address, AccessOptions& access) {
  const TlsOptions& tls = access.tls;
  if (tls.cert.empty() != tls.key.empty() || (tls.cert.empty() && !tls.client_ca.empty()))
    return absl::InvalidArgumentError("TLS needs both --tls-cert and --tls-key");
  if (!tls.cert.empty()) {
    ASSIGN_OR_RETURN(access.certificates, Certificates::Load(tls));
  }
  if (!given.token_file.empty()) {
    ASSIGN_OR_RETURN(access.tokens, Tokens::Load(given.token_file));
  }
  access.sharing_units =
      absl::StrSplit(given.share_units, absl::ByAnyChar(", "), absl::SkipEmpty());
  access.sharing_records =
      absl::StrSplit(given.share_records, absl::ByAnyChar(", "), absl::SkipEmpty());
  if (access.sharing_records.contains("*")) {
    return absl::InvalidArgumentError(
        "--share-records: with *, any caller could choose every other's objects; name the callers");
  }
  return CheckExposure(address, access);
}

// The daemon makes the folders that are missing.
absl::Status CheckCouldBeFolder(std::filesystem::path path) {
  std::error_code error;
  while (path.has_relative_path() && !exists(path, error)) path = path.parent_path();
  if (is_directory(path, error)) return absl::OkStatus();
  return absl::InvalidArgumentError(path.string() + " is not a folder; choose another path");
}

absl::Status ConfigureCache(const GivenSettings& given, CacheOptions& cache) {
  // Nobody chose the default folder, so a daemon that cannot trust it still runs, and warns.
  if (!given.no_cache) cache.folder = UserCacheFolder();
  if (!given.no_cache && !given.cache_folder.empty()) {
    cache.folder = std::filesystem::absolute(given.cache_folder);
    if (!cache.folder.has_filename()) cache.folder = cache.folder.parent_path();
    RETURN_IF_ERROR(ForFlag("--cache-dir", CheckCouldBeFolder(cache.folder)));
    RETURN_IF_ERROR(ForFlag("--cache-dir", DiskStore::CheckFolder(cache.folder)));
  }
  return absl::OkStatus();
}

absl::Status ConfigureSharedCache(const GivenSettings& given, CacheOptions& cache) {
  if (given.shared_cache.empty()) {
    if (given.shared_cache_key_file.empty() && given.shared_cache_password_file.empty() &&
        given.shared_cache_token_file.empty() && given.shared_cache_ca_file.empty())
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the shared cache has files, but no URL; give --shared-cache");
  }
  const remote::OpenedStore store =
      remote::OpenStore({.url = given.shared_cache,
                         .password_file = given.shared_cache_password_file,
                         .token_file = given.shared_cache_token_file,
                         .ca_file = given.shared_cache_ca_file,
                         .allow_insecure = given.shared_cache_allow_insecure,
                         .timeout = given.shared_cache_timeout});
  RETURN_IF_ERROR(ForFlag("--shared-cache", store.status()));
  if (cache.folder.empty()) {
    return absl::InvalidArgumentError(
        "--shared-cache needs a cache on disk too; give --cache-dir, and not --no-cache");
  }
  if (given.shared_cache_key_file.empty()) {
    return absl::InvalidArgumentError(
        "--shared-cache needs --shared-cache-key-file, to sign its entries; make one with "
        "`openssl rand -hex 32`, and give the same to every daemon");
  }
  ASSIGN_OR_RETURN(std::string secret, ReadSigningKey(given.shared_cache_key_file));
  cache.shared = {
      .store = *store, .secret = std::move(secret), .read_only = given.shared_cache_read_only};
  return absl::OkStatus();
}

}  // namespace

absl::Status MakeOptions(const GivenSettings& given, DaemonOptions& options) {
  options.worker = std::filesystem::read_symlink("/proc/self/exe").replace_filename("kiln-worker");
  RETURN_IF_ERROR(DeriveLimits(given, options));
  RETURN_IF_ERROR(ParseAddresses(given, options));
  RETURN_IF_ERROR(LoadAccess(given, options.address, options.access));
  RETURN_IF_ERROR(ConfigureCache(given, options.cache));
  return ConfigureSharedCache(given, options.cache);
}

absl::Status CheckFitToStart(const DaemonOptions& options) {
  if (access(options.worker.c_str(), X_OK) != 0)
    return absl::NotFoundError("kiln-worker must be beside kilnd: " + options.worker.string());
  std::error_code error;
  if (const auto folder = options.address.socket_path.parent_path();
      options.address.IsUnix() && !is_directory(folder, error)) {
    return absl::NotFoundError("--listen: there is no folder " + folder.string() + "; make it");
  }
  return absl::OkStatus();
}

}  // namespace kiln
