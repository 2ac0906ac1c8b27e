// kilnd: the daemon. No LLVM runs in it; see docs/architecture.md.

#include <fcntl.h>
#include <malloc.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <iostream>

#include "server/service/daemon.h"
#include "server/service/flags.h"

namespace kiln {
namespace {

void SetUpProcess() {
  // A build tool waits for every holder of its pipes.
  close_range(STDERR_FILENO + 1, UINT_MAX, 0);
  // Each client is a connection.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // A large module's memory goes back to the kernel with its job. By default the threshold climbs,
  // and each thread's arena keeps the largest that it has seen.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
}

void StartLogging(const DaemonFlags& flags) {
  constexpr size_t kLogFileBytes = 4 << 20;
  spdlog::set_default_logger(
      flags.is_private
          ? spdlog::rotating_logger_mt("kilnd", flags.daemon.address.socket_path.string() + ".log",
                                       kLogFileBytes, 1)
          : spdlog::stderr_logger_mt("kilnd"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
  spdlog::flush_on(spdlog::level::info);
}

// The client that starts a private daemon reads its standard error, which is a pipe, until it
// closes. If the daemon is not listening by then, what it wrote there is the reason.
int RunPrivate(const DaemonFlags& flags) {
  // No thread exists yet. The first process exits at once, so the client has no child to reap
  // later.
  if (daemon(/*nochdir=*/0, /*noclose=*/1) != 0) return EXIT_FAILURE;
  const UniqueFd null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  UniqueFd to_client(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(null.get(), STDOUT_FILENO);
  dup2(null.get(), STDERR_FILENO);
  const auto running = Daemon::Start(flags.daemon);
  if (!running.ok()) {
    dprintf(to_client.get(), "%s\n", std::string(running.status().message()).c_str());
    return EXIT_FAILURE;
  }
  to_client = UniqueFd();
  (*running)->Serve();
  return EXIT_SUCCESS;
}

int Run(const DaemonFlags& flags) {
  const auto running = Daemon::Start(flags.daemon);
  if (!running.ok()) {
    std::cerr << "kilnd: " << running.status().message() << "\n";
    return absl::IsInvalidArgument(running.status()) ? 2 : EXIT_FAILURE;
  }
  (*running)->Serve();
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  const auto parsed = kiln::ParseDaemonFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const auto& flags = std::get<kiln::DaemonFlags>(parsed);
  kiln::SetUpProcess();
  try {
    kiln::StartLogging(flags);
  } catch (const spdlog::spdlog_ex& error) {
    std::cerr << "kilnd: " << error.what() << "\n";
    return EXIT_FAILURE;
  }
  return flags.is_private ? kiln::RunPrivate(flags) : kiln::Run(flags);
}
