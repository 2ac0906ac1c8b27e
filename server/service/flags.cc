#include "server/service/flags.h"

#include <sched.h>

#include <CLI/CLI.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "proto/common/duration.h"
#include "proto/common/file_io.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

using std::chrono::nanoseconds;

constexpr int kUsageError = 2;
constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kGiB = 1 << 30;
// A Protobuf message holds under 2 GiB.
constexpr uint64_t kLargestTransfer = kGiB;
constexpr uint64_t kMaxMessageBytes = 16 * kMiB;

uint32_t UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Each setting can also come from the environment, which is how a private daemon gets it.
CLI::Option* FromEnvironment(CLI::Option* option) {
  return option->envname("KILND_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                        option->get_single_name(), {{"-", "_"}})));
}

void AddSize(CLI::App& app, const std::string& name, uint64_t& bytes, uint64_t most,
             const std::string& help) {
  FromEnvironment(app.add_option(name, bytes, help))
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->check(CLI::Range(uint64_t{1}, most).description(""))
      ->type_name("SIZE")
      ->default_str(FormatBytes(bytes));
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

}  // namespace

std::variant<DaemonFlags, int> ParseDaemonFlags(int argc, char** argv) {
  DaemonFlags flags;
  DaemonOptions& options = flags.daemon;
  uint32_t workers = UsableCores();
  uint32_t queue_jobs = 512;
  uint64_t queue_bytes = kGiB;
  uint64_t job_memory = 4 * kGiB;
  uint64_t max_input = 256 * kMiB;
  uint64_t max_output = 256 * kMiB;
  nanoseconds job_timeout = std::chrono::minutes(10);
  options.drain_timeout = std::chrono::minutes(10);
  options.stall_timeout = std::chrono::seconds(30);

  CLI::App app("Kiln's daemon: compiles LLVM IR for RISC-V and AMDGPU, over gRPC.", "kilnd");
  app.footer(
      "The kiln command starts a daemon of its own when it needs one; run kilnd to share one.\n"
      "SIGTERM finishes the admitted jobs and then exits. A second signal exits at once.");
  app.set_version_flag("--version", "kilnd " KILN_VERSION);
  const auto listen = [&](const std::string& text) {
    const auto address = Address::Parse(text);
    if (!address.ok())
      throw CLI::ValidationError("--listen", std::string(address.status().message()));
    options.address = *address;
  };
  app.add_option_function<std::string>("--listen", listen,
                                       "unix:PATH, or HOST:PORT on loopback; port 0 picks one")
      ->type_name("ADDRESS")
      ->required();
  FromEnvironment(app.add_option("--workers", workers, "Jobs that run at once"))
      ->check(CLI::Range(1, 4096).description(""))
      ->type_name("N")
      ->capture_default_str();
  AddDuration(app, "--job-timeout", job_timeout, "Time for one job, without its wait in the queue");
  AddSize(app, "--job-memory", job_memory, kGiB << 14, "Memory for one job");
  AddSize(app, "--max-input", max_input, kLargestTransfer,
          "A request's inputs together, up to 1 GiB");
  AddSize(app, "--max-output", max_output, kLargestTransfer, "A reply, up to 1 GiB");
  FromEnvironment(app.add_option("--queue-jobs", queue_jobs, "Jobs that may wait for a worker"))
      ->check(CLI::Range(0, 65536).description(""))
      ->type_name("N")
      ->capture_default_str();
  AddSize(app, "--queue-bytes", queue_bytes, kGiB << 14,
          "The inputs of all waiting and running jobs");
  AddDuration(app, "--drain-timeout", options.drain_timeout,
              "How long jobs may go on after SIGTERM");
  AddDuration(app, "--stall-timeout", options.stall_timeout,
              "Cancel a stream that moves no chunk for this long");
  const CLI::Option* idle_exit = AddDuration(app, "--idle-exit", options.idle_exit,
                                             "Exit after this long without a job; 0 is never");
  CacheOptions& cache = options.cache;
  std::string cache_folder = UserCacheFolder();
  cache.max_bytes = 10 * kGiB;
  bool no_cache = false;
  FromEnvironment(app.add_option("--cache-dir", cache_folder,
                                 "Where results are kept; the default is ~/.cache/kiln"))
      ->type_name("DIR");
  AddSize(app, "--cache-size", cache.max_bytes, kGiB << 20,
          "Past this, the least recently used results are removed");
  FromEnvironment(app.add_option("--cache-salt", cache.salt,
                                 "Part of every key: change it, and nothing old hits"));
  FromEnvironment(app.add_option("--cache-verify", cache.verify_share,
                                 "The share of hits to compile again and compare, from 0 to 1"))
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->type_name("SHARE");
  FromEnvironment(app.add_flag("--no-cache", no_cache, "Keep no results"));
  // Between the client library and the daemon alone, so not in the help.
  app.add_flag("--private", flags.is_private)->group("");

  try {
    app.parse(argc, argv);
    if (job_timeout.count() == 0 || options.stall_timeout.count() == 0)
      throw CLI::ValidationError("--job-timeout and --stall-timeout must be more than 0");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }

  if (!no_cache && !cache_folder.empty()) cache.folder = std::filesystem::absolute(cache_folder);
  if (flags.is_private && idle_exit->empty()) options.idle_exit = std::chrono::minutes(10);
  options.worker = std::filesystem::read_symlink("/proc/self/exe").replace_filename("kiln-worker");
  v1::Limits& limits = options.limits;
  limits.set_workers(workers);
  limits.set_job_timeout_seconds(std::chrono::duration<double>(job_timeout).count());
  limits.set_job_memory_bytes(job_memory);
  limits.set_max_input_bytes(max_input);
  limits.set_max_output_bytes(max_output);
  limits.set_max_message_bytes(kMaxMessageBytes);
  limits.set_queue_jobs(queue_jobs);
  limits.set_queue_bytes(queue_bytes);
  return flags;
}

}  // namespace kiln
