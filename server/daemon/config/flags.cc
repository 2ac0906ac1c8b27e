#include "server/daemon/config/flags.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "proto/common/duration.h"
#include "proto/common/environment.h"
#include "proto/common/size.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "server/daemon/config/config_file.h"
#include "server/daemon/config/setting_values.h"
#include "server/daemon/config/settings.h"

namespace kiln {
namespace {

using std::chrono::nanoseconds;

constexpr int kUsageError = 2;
constexpr char kFile[] = "FILE";
constexpr char kFolder[] = "DIR";
constexpr char kEmptyPath[] = "the path is empty; name one, or leave the setting out";
constexpr uint64_t kGiB = 1 << 30;
// A Protobuf message holds under 2 GiB.
constexpr uint64_t kLargestTransfer = kGiB;
constexpr uint64_t kLargestMemory = kGiB << 16;

// Each setting can also come from the environment, which is how a private daemon gets it.
CLI::Option* FromEnvironment(CLI::Option* option) {
  return option->envname("KILND_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                        option->get_single_name(), {{"-", "_"}})));
}

CLI::Option* AddText(CLI::App& app, const std::string& name, std::string& text, const char* type,
                     const std::string& help) {
  return FromEnvironment(app.add_option(name, text, help))->type_name(type);
}

// An unset shell variable must not turn a guard or the cache off.
CLI::Option* AddPath(CLI::App& app, const std::string& name, std::string& path, const char* type,
                     const std::string& help) {
  return AddText(app, name, path, type, help)->transform([](const std::string& given) {
    if (given.empty()) throw CLI::ValidationError(kEmptyPath);
    const absl::StatusOr<std::string> expanded = ExpandHome(given);
    if (!expanded.ok()) throw CLI::ValidationError(std::string(expanded.status().message()));
    return *expanded;
  });
}

// No error quotes the value, which by a common mistake is the secret itself.
void AddFile(CLI::App& app, const std::string& name, std::string& path, const std::string& help) {
  AddPath(app, name, path, kFile, help)->check([](const std::string& given) -> std::string {
    if (access(given.c_str(), F_OK) == 0) return "";
    return absl::StrCat(std::strerror(errno), "; give the path of a file, and not its contents");
  });
}

absl::Status CheckVariables(const CLI::App& app) {
  std::set<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    names.insert(option->get_envname());
    // CLI11 takes an empty variable for one that is not set.
    const char* value = std::getenv(option->get_envname().c_str());
    const bool is_path = option->get_type_name() == kFile || option->get_type_name() == kFolder;
    if (is_path && option->empty() && value != nullptr && *value == '\0')
      return absl::InvalidArgumentError(absl::StrCat(option->get_envname(), ": ", kEmptyPath));
  }
  return CheckVariableNames(names);
}

void AddSwitch(CLI::App& app, const std::string& name, bool& is_on, const std::string& help) {
  FromEnvironment(app.add_flag(name, is_on, help))->transform([](const std::string& word) {
    const std::optional<bool> parsed = ParseSwitch(word);
    if (!parsed) throw CLI::ValidationError("'" + word + "' is neither true nor false");
    return *parsed ? "true" : "false";
  });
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
  const auto parse = [name, most, &bytes](const std::string& text) {
    // Nobody means so few bytes. To ccache, a size without a unit is in gigabytes.
    constexpr uint64_t kLeastWithoutUnit = 16 << 10;
    const std::optional<uint64_t> size = ParseSize(text);
    if (!size || *size == 0 || *size > most) {
      throw CLI::ValidationError(name, absl::StrCat("'", text, "' is not a size such as 1.5GiB, ",
                                                    "above 0 and up to ", FormatBytes(most)));
    }
    if (*size < kLeastWithoutUnit && absl::ascii_isdigit(absl::StripAsciiWhitespace(text).back())) {
      throw CLI::ValidationError(
          absl::StrCat(name, " is ", *size, " bytes; give a unit, as in ", *size, "MiB"));
    }
    bytes = *size;
  };
  FromEnvironment(app.add_option_function<std::string>(name, parse, help))
      ->type_name("SIZE")
      ->default_str(bytes > 0 ? FormatBytes(bytes) : "");
}

CLI::Option* AddDuration(CLI::App& app, const std::string& name, nanoseconds& duration,
                         const std::string& help) {
  const auto parse = [name, &duration](const std::string& text) {
    const auto parsed = ParseDuration(text);
    if (!parsed)
      throw CLI::ValidationError(name, "'" + text + "' is not a duration such as 30s or 10m");
    duration = *parsed;
  };
  return FromEnvironment(app.add_option_function<std::string>(name, parse, help))
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(absl::FromChrono(duration)));
}

void AddGeneralFlags(CLI::App& app, GivenSettings& given, DaemonFlags& flags) {
  DaemonOptions& options = flags.daemon;
  AddText(app, "--listen", given.listen, "ADDRESS",
          "unix:PATH or HOST:PORT, where port 0 picks one; required");
  AddFile(app, "--config", given.config, "Settings, as lines such as: workers = 8");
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

void AddLimitFlags(CLI::App& app, GivenSettings& given, DaemonOptions& options) {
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
          "A request's inputs together; by default 256 MiB, or 1/4 of --memory");
  AddSize(app, "--max-output", given.max_output, kLargestTransfer,
          "A reply; by default 256 MiB, or 1/4 of --memory");
  AddCount(app, "--queue-jobs", given.queue_jobs, 0, 65536, "Jobs that may wait for a worker");
  AddSize(app, "--queue-bytes", given.queue_bytes, kLargestMemory,
          "Requests and unsent replies; by default 1/8 of --memory, from --max-input to 1 GiB");
  AddCount(app, "--max-connections", given.max_connections, 1, 1 << 20, "From clients, at once");
  AddDuration(app, "--stall-timeout", options.stall_timeout,
              "Cancel a call that takes this long to send or read 1 MiB");
}

void AddAccessFlags(CLI::App& app, GivenSettings& given, AccessOptions& access) {
  app.option_defaults()->group("Access");
  AddFile(app, "--tls-cert", access.tls.cert, "The daemon's certificate, in PEM");
  AddFile(app, "--tls-key", access.tls.key, "That certificate's key");
  AddFile(app, "--tls-client-ca", access.tls.client_ca,
          "Accept only clients with a certificate from these authorities");
  AddFile(app, "--token-file", given.token_file,
          "Accept only these tokens: TOKEN [read-only|read-write|admin [NAME]]");
  AddSwitch(app, "--allow-insecure", access.allow_insecure,
            "Listen beyond loopback without TLS and authentication");
  AddText(app, "--share-units", given.share_units, "NAME,...",
          "Callers that trust each other's incremental units, or * for all");
  AddText(app, "--share-records", given.share_records, "NAME,...",
          "Callers whose records give every caller direct hits");
}

void AddCacheFlags(CLI::App& app, GivenSettings& given, CacheOptions& cache) {
  app.option_defaults()->group("Cache");
  AddPath(app, "--cache-dir", given.cache_folder, kFolder,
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
  AddSwitch(app, "--no-cache", given.no_cache, "Keep no results");
}

void AddSharedCacheFlags(CLI::App& app, GivenSettings& given) {
  app.option_defaults()->group("Shared cache");
  AddText(app, "--shared-cache", given.shared_cache, "URL",
          "s3://BUCKET[/PREFIX], http[s]://[USER@]HOST[:PORT][/PATH] or\n"
          "redis[s]://[USER@]HOST[:PORT][/DB]");
  AddFile(app, "--shared-cache-key-file", given.shared_cache_key_file,
          "A secret of 32 bytes or more, which signs its entries");
  AddFile(app, "--shared-cache-password-file", given.shared_cache_password_file,
          "Its password, for HTTP or Redis");
  AddFile(app, "--shared-cache-token-file", given.shared_cache_token_file,
          "Its bearer token, for HTTP");
  AddFile(app, "--shared-cache-ca-file", given.shared_cache_ca_file,
          "The authorities of its certificate, in place of the system's");
  AddSwitch(app, "--shared-cache-read-only", given.shared_cache_read_only, "Write nothing to it");
  AddSwitch(app, "--shared-cache-allow-insecure", given.shared_cache_allow_insecure,
            "Reach it beyond loopback without TLS");
  AddDuration(app, "--shared-cache-timeout", given.shared_cache_timeout,
              "How long a look-up waits; by default 3s, or 1s for rediss and 400ms for redis")
      ->default_str("")
      ->check([](const std::string& text) {
        return ParseDuration(text) == nanoseconds(0) ? "it must be more than 0" : "";
      });
}

// After the command line and the environment, for the settings that they left alone.
absl::Status ApplyConfigFile(CLI::App& app, const std::string& file) {
  ASSIGN_OR_RETURN(const std::vector<Setting> settings, ReadConfigFile(file));
  for (const auto& [name, value, place] : settings) {
    CLI::Option* option = app.get_option_no_throw("--" + name);
    if (option == nullptr || option->get_envname().empty() || name == "config") {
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

absl::Status Complete(CLI::App& app, const GivenSettings& given, DaemonFlags& flags) {
  RETURN_IF_ERROR(CheckVariables(app));
  if (!given.config.empty()) RETURN_IF_ERROR(ApplyConfigFile(app, given.config));
  DaemonOptions& options = flags.daemon;
  flags.log_format = given.log_format == "json" ? LogFormat::kJson : LogFormat::kText;
  if (flags.is_private && app.count("--idle-exit") == 0)
    options.idle_exit = std::chrono::minutes(10);
  RETURN_IF_ERROR(MakeOptions(given, options));
  return given.check ? CheckFitToStart(options) : absl::OkStatus();
}

}  // namespace

std::variant<DaemonFlags, int> ParseDaemonFlags(int argc, char** argv) {
  GivenSettings given;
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
  AddSharedCacheFlags(app, given);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    // Its value may be a secret.
    const std::string word = app.remaining().front();
    std::cerr << "kilnd: " << word.substr(0, word.find('='))
              << " is not a flag; see `kilnd --help`\n";
    return kUsageError;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }

  if (const absl::Status status = Complete(app, given, flags); !status.ok()) {
    std::cerr << "kilnd: " << status.message() << '\n';
    return absl::IsFailedPrecondition(status) ? EXIT_FAILURE : kUsageError;
  }
  if (given.check) return 0;
  return flags;
}

}  // namespace kiln
