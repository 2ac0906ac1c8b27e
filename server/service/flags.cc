#include "server/service/flags.h"

#include <CLI/CLI.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "proto/common/duration.h"
#include "proto/common/file_io.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "server/service/config_file.h"
#include "server/service/resources.h"
#include "server/service/secrets.h"

namespace kiln {
namespace {

using std::chrono::nanoseconds;

constexpr int kUsageError = 2;
constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kGiB = 1 << 30;
// A Protobuf message holds under 2 GiB.
constexpr uint64_t kLargestTransfer = kGiB;
constexpr uint64_t kLargestMemory = kGiB << 16;
constexpr uint64_t kMaxMessageBytes = 16 * kMiB;

// The settings that do not go into DaemonOptions as they are given. A zero is worked out from the
// machine.
struct Given {
  std::string config;
  bool check = false;
  std::string listen;
  std::string metrics_listen;
  std::string log_format = "text";
  std::string token_file;

  uint32_t workers = 0;
  uint64_t memory = 0;
  uint64_t job_memory = 0;
  nanoseconds job_timeout = std::chrono::minutes(10);
  uint64_t max_input = 256 * kMiB;
  uint64_t max_output = 256 * kMiB;
  uint32_t queue_jobs = 512;
  uint64_t queue_bytes = 0;
  uint32_t max_connections = 4096;

  std::string cache_folder = UserCacheFolder();
  bool no_cache = false;
  std::string shared_cache;
  std::string shared_cache_key_file;
  std::string shared_cache_password_file;
};

// Each setting can also come from the environment, which is how a private daemon gets it.
CLI::Option* FromEnvironment(CLI::Option* option) {
  return option->envname("KILND_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                        option->get_single_name(), {{"-", "_"}})));
}

CLI::Option* AddText(CLI::App& app, const std::string& name, std::string& text, const char* type,
                     const std::string& help) {
  return FromEnvironment(app.add_option(name, text, help))->type_name(type);
}

void AddCount(CLI::App& app, const std::string& name, uint32_t& count, int least, int most,
              const std::string& help) {
  FromEnvironment(app.add_option(name, count, help))
      ->check(CLI::Range(least, most).description(""))
      ->type_name("N")
      ->default_str(count > 0 ? std::to_string(count) : "");
}

void AddSize(CLI::App& app, const std::string& name, uint64_t& bytes, uint64_t most,
             const std::string& help) {
  FromEnvironment(app.add_option(name, bytes, help))
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->check(CLI::Range(uint64_t{1}, most).description(""))
      ->type_name("SIZE")
      ->default_str(bytes > 0 ? FormatBytes(bytes) : "");
}

void AddDuration(CLI::App& app, const std::string& name, nanoseconds& duration,
                 const std::string& help) {
  const auto parse = [name, &duration](const std::string& text) {
    const auto parsed = ParseDuration(text);
    if (!parsed)
      throw CLI::ValidationError(name, "'" + text + "' is not a duration such as 30s or 10m");
    duration = *parsed;
  };
  FromEnvironment(app.add_option_function<std::string>(name, parse, help))
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(absl::FromChrono(duration)));
}

void AddGeneralFlags(CLI::App& app, Given& given, DaemonFlags& flags) {
  DaemonOptions& options = flags.daemon;
  AddText(app, "--listen", given.listen, "ADDRESS",
          "unix:PATH or HOST:PORT, where port 0 picks one; required");
  app.add_option("--config", given.config, "Settings, as lines such as: workers = 8")
      ->type_name("FILE");
  app.add_flag("--check", given.check, "Check the settings and their files, and exit");
  AddText(app, "--metrics-listen", given.metrics_listen, "HOST:PORT",
          "Serve /metrics, /healthz and /readyz over HTTP");
  AddText(app, "--log-format", given.log_format, "FORMAT", "text or json")
      ->check(CLI::IsMember({"text", "json"}).description(""));
  AddDuration(app, "--drain-timeout", options.drain_timeout,
              "How long jobs may go on after SIGTERM");
  AddDuration(app, "--idle-exit", options.idle_exit,
              "Exit after this long without a job; 0 is never");
  // Between the client library and the daemon alone, so not in the help.
  app.add_flag("--private", flags.is_private)->group("");
}

void AddLimitFlags(CLI::App& app, Given& given, DaemonOptions& options) {
  app.option_defaults()->group("Limits");
  AddCount(app, "--workers", given.workers, 1, 4096,
           "Jobs that run at once; by default, the usable cores");
  AddSize(app, "--memory", given.memory, kLargestMemory,
          "For the daemon and its jobs; by default, the cgroup's or the machine's");
  AddDuration(app, "--job-timeout", given.job_timeout,
              "Time for one job, without its wait in the queue");
  AddSize(app, "--job-memory", given.job_memory, kLargestMemory,
          "Memory for one job; by default 4 GiB, or 3/4 of --memory");
  AddSize(app, "--max-input", given.max_input, kLargestTransfer,
          "A request's inputs together, up to 1 GiB");
  AddSize(app, "--max-output", given.max_output, kLargestTransfer, "A reply, up to 1 GiB");
  AddCount(app, "--queue-jobs", given.queue_jobs, 0, 65536, "Jobs that may wait for a worker");
  AddSize(app, "--queue-bytes", given.queue_bytes, kLargestMemory,
          "Requests and unsent replies; by default 1 GiB, or 1/8 of --memory");
  AddCount(app, "--max-connections", given.max_connections, 1, 1 << 20, "From clients, at once");
  AddDuration(app, "--stall-timeout", options.stall_timeout,
              "Cancel a call that takes this long to send or read 1 MiB");
}

void AddAccessFlags(CLI::App& app, Given& given, AccessOptions& access) {
  app.option_defaults()->group("Access");
  AddText(app, "--tls-cert", access.tls.cert, "FILE", "The daemon's certificate, in PEM");
  AddText(app, "--tls-key", access.tls.key, "FILE", "That certificate's key");
  AddText(app, "--tls-client-ca", access.tls.client_ca, "FILE",
          "Accept only clients with a certificate from these authorities");
  AddText(app, "--token-file", given.token_file, "FILE",
          "Accept only these tokens: TOKEN [read-only|read-write|admin [NAME]]");
  FromEnvironment(app.add_flag("--allow-insecure", access.allow_insecure,
                               "Listen beyond loopback without TLS and authentication"));
}

void AddCacheFlags(CLI::App& app, Given& given, CacheOptions& cache) {
  app.option_defaults()->group("Cache");
  AddText(app, "--cache-dir", given.cache_folder, "DIR",
          "Where results are kept; the default is ~/.cache/kiln");
  AddSize(app, "--cache-size", cache.max_bytes, kGiB << 20,
          "Past this, the least recently used results are removed");
  AddSize(app, "--cache-memory", cache.max_memory_bytes, kLargestMemory,
          "For incremental units; by default 256 MiB, or 1/16 of --memory");
  AddText(app, "--cache-salt", cache.salt, "TEXT",
          "Part of every key: change it, and nothing old hits");
  FromEnvironment(app.add_option("--cache-verify", cache.verify_share,
                                 "The share of hits to compile again and compare, from 0 to 1"))
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->type_name("SHARE");
  FromEnvironment(app.add_flag("--no-cache", given.no_cache, "Keep no results"));
  AddText(app, "--shared-cache", given.shared_cache, "URL",
          "A farm's Redis or Valkey: redis://[USER@]HOST[:PORT][/DB]");
  AddText(app, "--shared-cache-key-file", given.shared_cache_key_file, "FILE",
          "A secret of 32 bytes or more, which signs its entries");
  AddText(app, "--shared-cache-password-file", given.shared_cache_password_file, "FILE",
          "Its password");
}

// After the command line and the environment, for the settings that they left alone.
absl::Status ApplyConfigFile(CLI::App& app, const std::string& file) {
  ASSIGN_OR_RETURN(const std::vector<Setting> settings, ReadConfigFile(file));
  for (const auto& [name, value, place] : settings) {
    CLI::Option* option = app.get_option_no_throw("--" + name);
    if (option == nullptr || option->get_envname().empty()) {
      return absl::InvalidArgumentError(absl::StrCat(
          place, ": '", name, "' is not a setting; use a flag's name from `kilnd --help`"));
    }
    if (!option->empty()) continue;
    try {
      option->add_result(value)->run_callback();
    } catch (const CLI::ParseError& error) {
      return absl::InvalidArgumentError(absl::StrCat(place, ": ", error.what()));
    }
  }
  return absl::OkStatus();
}

absl::Status ForFlag(const char* flag, const absl::Status& status) {
  return status.ok() ? status
                     : absl::InvalidArgumentError(absl::StrCat(flag, ": ", status.message()));
}

absl::Status SettleLimits(const Given& given, DaemonOptions& options) {
  if (given.job_timeout.count() == 0 || options.stall_timeout.count() == 0)
    return absl::InvalidArgumentError("--job-timeout and --stall-timeout must be more than 0");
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
  limits.set_queue_bytes(given_or(given.queue_bytes, std::min(kGiB, memory / 8)));
  limits.set_max_connections(given.max_connections);
  options.cache.max_memory_bytes =
      given_or(options.cache.max_memory_bytes, std::min(256 * kMiB, memory / 16));
  return absl::OkStatus();
}

absl::Status SettleAddresses(const Given& given, DaemonOptions& options) {
  if (given.listen.empty())
    return absl::InvalidArgumentError("--listen is required; give unix:PATH or HOST:PORT");
  const absl::StatusOr<Address> address = Address::Parse(given.listen);
  RETURN_IF_ERROR(ForFlag("--listen", address.status()));
  options.address = *address;
  if (given.metrics_listen.empty()) return absl::OkStatus();
  const absl::StatusOr<Address> metrics = Address::Parse(given.metrics_listen);
  if (!metrics.ok() || metrics->IsUnix())
    return absl::InvalidArgumentError("--metrics-listen: write HOST:PORT");
  options.metrics_address = *metrics;
  return absl::OkStatus();
}

absl::Status SettleAccess(const Given& given, const Address& address, AccessOptions& access) {
  const TlsOptions& tls = access.tls;
  if (tls.cert.empty() != tls.key.empty() || (tls.cert.empty() && !tls.client_ca.empty()))
    return absl::InvalidArgumentError("TLS needs both --tls-cert and --tls-key");
  RETURN_IF_ERROR(CheckTlsFiles(tls));
  if (!given.token_file.empty()) {
    ASSIGN_OR_RETURN(access.tokens, Tokens::Load(given.token_file));
  }
  return CheckExposure(address, access);
}

absl::Status SettleCache(const Given& given, CacheOptions& cache) {
  if (!given.no_cache && !given.cache_folder.empty())
    cache.folder = std::filesystem::absolute(given.cache_folder);
  if (given.shared_cache.empty()) return absl::OkStatus();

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
  ASSIGN_OR_RETURN(shared.secret, ReadSigningKey(given.shared_cache_key_file));
  if (!given.shared_cache_password_file.empty()) {
    ASSIGN_OR_RETURN(shared.server.password, ReadPassword(given.shared_cache_password_file));
  }
  return absl::OkStatus();
}

absl::Status Settle(CLI::App& app, const Given& given, DaemonFlags& flags) {
  if (!given.config.empty()) RETURN_IF_ERROR(ApplyConfigFile(app, given.config));
  DaemonOptions& options = flags.daemon;
  flags.log_format = given.log_format == "json" ? LogFormat::kJson : LogFormat::kText;
  if (flags.is_private && app.count("--idle-exit") == 0)
    options.idle_exit = std::chrono::minutes(10);
  options.worker = std::filesystem::read_symlink("/proc/self/exe").replace_filename("kiln-worker");
  RETURN_IF_ERROR(SettleLimits(given, options));
  RETURN_IF_ERROR(SettleAddresses(given, options));
  RETURN_IF_ERROR(SettleAccess(given, options.address, options.access));
  return SettleCache(given, options.cache);
}

}  // namespace

std::variant<DaemonFlags, int> ParseDaemonFlags(int argc, char** argv) {
  Given given;
  DaemonFlags flags;
  DaemonOptions& options = flags.daemon;
  options.drain_timeout = std::chrono::minutes(10);
  options.stall_timeout = std::chrono::seconds(30);
  options.cache.max_bytes = 10 * kGiB;

  CLI::App app("Kiln's daemon: compiles LLVM IR for RISC-V and AMDGPU, over gRPC.", "kilnd");
  app.footer(
      "The kiln command starts a daemon of its own when it needs one; run kilnd to share one.\n"
      "SIGTERM finishes the admitted jobs and then exits. A second signal exits at once.");
  app.set_version_flag("--version", "kilnd " KILN_VERSION);
  AddGeneralFlags(app, given, flags);
  AddLimitFlags(app, given, options);
  AddAccessFlags(app, given, options.access);
  AddCacheFlags(app, given, options.cache);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }

  if (const absl::Status status = Settle(app, given, flags); !status.ok()) {
    std::cerr << "kilnd: " << status.message() << '\n';
    return kUsageError;
  }
  if (given.check) return 0;
  return flags;
}

}  // namespace kiln
