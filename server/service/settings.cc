#include "server/service/settings.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "server/service/resources.h"
#include "server/service/secrets.h"

namespace kiln {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kGiB = 1 << 30;
constexpr uint64_t kMaxMessageBytes = 16 * kMiB;

absl::Status ForFlag(const char* flag, const absl::Status& status) {
  return status.ok() ? status
                     : absl::InvalidArgumentError(absl::StrCat(flag, ": ", status.message()));
}

absl::Status SettleLimits(const GivenSettings& given, DaemonOptions& options) {
  if (given.job_timeout.count() == 0 || options.stall_timeout.count() == 0)
    return absl::InvalidArgumentError("--job-timeout and --stall-timeout must be more than 0");
  if (given.memory > 0 && given.memory < 128 * kMiB)
    return absl::InvalidArgumentError("--memory must be 128MiB or more; give a unit, as in 8GiB");
  constexpr uint64_t kMemoryForWorker = 512 * kMiB;
  const auto given_or = [](uint64_t value, uint64_t usual) { return value > 0 ? value : usual; };
  const Resources usable = UsableResources();
  const uint64_t memory = given_or(given.memory, usable.memory_bytes);
  v1::Limits& limits = options.limits;
  limits.set_memory_bytes(memory);
  limits.set_workers(
      given_or(given.workers, std::clamp<uint64_t>(memory / kMemoryForWorker, 1, usable.cores)));
  limits.set_job_timeout_seconds(std::chrono::duration<double>(given.job_timeout).count());
  limits.set_job_memory_bytes(given_or(given.job_memory, std::min(4 * kGiB, memory / 4 * 3)));
  limits.set_max_input_bytes(given.max_input);
  limits.set_max_output_bytes(given.max_output);
  limits.set_max_message_bytes(kMaxMessageBytes);
  limits.set_queue_jobs(given.queue_jobs);
  // A job that is larger than this gets in only while the daemon is idle.
  limits.set_queue_bytes(
      given_or(given.queue_bytes, std::max(given.max_input, std::min(kGiB, memory / 8))));
  limits.set_max_connections(given.max_connections);
  options.cache.max_memory_bytes =
      given_or(options.cache.max_memory_bytes, std::min(256 * kMiB, memory / 16));
  return absl::OkStatus();
}

bool IsWildcard(const Address& address) {
  return address.host == "0.0.0.0" || address.host == "[::]";
}

absl::Status SettleAddresses(const GivenSettings& given, DaemonOptions& options) {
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

absl::Status SettleAccess(const GivenSettings& given, const Address& address,
                          AccessOptions& access) {
  const TlsOptions& tls = access.tls;
  if (tls.cert.empty() != tls.key.empty() || (tls.cert.empty() && !tls.client_ca.empty()))
    return absl::InvalidArgumentError("TLS needs both --tls-cert and --tls-key");
  if (!tls.cert.empty()) {
    ASSIGN_OR_RETURN(access.certificates, Certificates::Load(tls));
  }
  if (!given.token_file.empty()) {
    ASSIGN_OR_RETURN(access.tokens, Tokens::Load(given.token_file));
  }
  return CheckExposure(address, access);
}

absl::Status SettleCache(const GivenSettings& given, CacheOptions& cache) {
  if (!given.no_cache && !given.cache_folder.empty())
    cache.folder = std::filesystem::absolute(given.cache_folder);
  if (given.shared_cache.empty()) {
    if (given.shared_cache_key_file.empty() && given.shared_cache_password_file.empty())
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the shared cache has a key or a password, but no URL; give --shared-cache");
  }
  if (given.shared_cache_timeout.count() == 0)
    return absl::InvalidArgumentError("--shared-cache-timeout must be more than 0");

  const absl::StatusOr<RedisServer> server = RedisServer::Parse(given.shared_cache);
  RETURN_IF_ERROR(ForFlag("--shared-cache", server.status()));
  if (cache.folder.empty()) {
    return absl::InvalidArgumentError(
        "--shared-cache needs a cache on disk too; give --cache-dir, and not --no-cache");
  }
  if (given.shared_cache_key_file.empty()) {
    return absl::InvalidArgumentError(
        "--shared-cache needs --shared-cache-key-file, to sign its entries; make one with "
        "`openssl rand -hex 32`, and give the same to every daemon");
  }
  if (!server->user.empty() && given.shared_cache_password_file.empty()) {
    return absl::InvalidArgumentError(
        "--shared-cache names a user; give its password in --shared-cache-password-file");
  }
  SharedCacheOptions& shared = cache.shared.emplace();
  shared.server = *server;
  shared.server.timeout = given.shared_cache_timeout;
  ASSIGN_OR_RETURN(shared.secret, ReadSigningKey(given.shared_cache_key_file));
  if (!given.shared_cache_password_file.empty()) {
    ASSIGN_OR_RETURN(shared.server.password, ReadPassword(given.shared_cache_password_file));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Settle(const GivenSettings& given, DaemonOptions& options) {
  options.worker = std::filesystem::read_symlink("/proc/self/exe").replace_filename("kiln-worker");
  RETURN_IF_ERROR(SettleLimits(given, options));
  RETURN_IF_ERROR(SettleAddresses(given, options));
  RETURN_IF_ERROR(SettleAccess(given, options.address, options.access));
  return SettleCache(given, options.cache);
}

absl::Status CheckFitToStart(const DaemonOptions& options) {
  if (access(options.worker.c_str(), X_OK) != 0)
    return absl::NotFoundError("kiln-worker must be beside kilnd: " + options.worker.string());
  std::error_code error;
  if (const auto folder = options.address.socket_path.parent_path();
      options.address.IsUnix() && !is_directory(folder, error)) {
    return absl::NotFoundError("--listen: there is no folder " + folder.string() + "; make it");
  }
  // The daemon makes the folders that are missing.
  std::filesystem::path existing = options.cache.folder;
  while (existing.has_relative_path() && !exists(existing, error))
    existing = existing.parent_path();
  if (!existing.empty() && !is_directory(existing, error)) {
    return absl::InvalidArgumentError("--cache-dir: " + existing.string() +
                                      " is not a folder; choose another path");
  }
  for (const auto& [flag, bytes] : {std::pair{"--job-memory", options.limits.job_memory_bytes()},
                                    {"--cache-size", options.cache.max_bytes},
                                    {"--max-input", options.limits.max_input_bytes()},
                                    {"--max-output", options.limits.max_output_bytes()},
                                    {"--queue-bytes", options.limits.queue_bytes()}}) {
    if (constexpr uint64_t kLeast = 16 << 10; bytes < kLeast) {
      return absl::InvalidArgumentError(
          absl::StrCat(flag, " is ", bytes, " bytes; give a unit, as in ", bytes, "MiB"));
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln
