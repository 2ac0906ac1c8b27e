// kiln: the command line for Kiln's compile service.

#include <CLI/CLI.hpp>

#include "client/kiln/cache_command.h"
#include "client/kiln/compile_flags.h"
#include "client/kiln/console.h"
#include "client/kiln/server_commands.h"
#include "client/library/find_program.h"
#include "client/support/set_up_grpc.h"
#include "client/support/subprocess.h"
#include "proto/common/address.h"
#include "proto/common/environment.h"
#include "proto/common/ulimits.h"

namespace kiln {
namespace {

constexpr char kFooter[] =
    "Without --server or KILN_SERVER, kiln starts a private daemon, which exits when idle.\n"
    "`kiln COMMAND --help` lists a command's flags.\n"
    "Exit status: 0 done; 1 refused, crashed, over a limit or over a budget; 2 wrong usage; 3 no "
    "service.";

constexpr char kCompileFooter[] =
    "Without -o, a.ll becomes a.o in this folder, and standard input goes to standard output.\n"
    "With several inputs, each PATH is a folder.\n\n"
    "Examples:\n"
    "  kiln compile loop.ll -o loop.o --remarks loop-vectorize\n"
    "  kiln compile kernel.bc --cpu gfx90a --emit hsaco --stats\n"
    "  kiln compile *.bc -o objects/";

// Becomes the program that has the command, with the words from its name on.
ExitStatus HandOver(const std::string& name, const Command& words) {
  Command command = {ProgramBesideOrOnPath("kiln-report")};
  if (command.front().empty())
    return Report(absl::NotFoundError("cannot find kiln-report; install it beside kiln"));
  command.insert(command.end(), std::ranges::find(words, name), words.end());
  return Report(Execute(command));
}

void AddServerFlag(CLI::App& app, std::string& server) {
  app.add_option("--server", server, "unix:PATH or HOST:PORT; the default is $KILN_SERVER")
      ->type_name("ADDRESS");
}

ExitStatus Main(int argc, char** argv) {
  CLI::App app("Compiles LLVM IR for RISC-V and AMDGPU, through a warm daemon.", "kiln");
  app.set_version_flag("--version", "kiln " KILN_VERSION);
  app.get_formatter()->column_width(36);
  app.require_subcommand(0, 1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return FormatError(std::string(error.what()) + "; see --help");
  });
  std::string server;
  AddServerFlag(app, server);
  const auto add_command = [&](const char* name, const char* description) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, description);
    AddServerFlag(command, server);
    return command;
  };

  CompileFlags compile_flags;
  CLI::App& compile = add_command("compile", "Compile modules");
  AddCompileFlags(compile, compile_flags);
  compile.footer(kCompileFooter);

  std::string reproducer;
  ResultFlags replay_flags;
  CLI::App& replay = add_command("replay", "Run a reproducer; it writes no output without -o");
  replay.add_option("REPRODUCER", reproducer, "From `kiln compile --save-reproducer`")
      ->required()
      ->type_name("");
  AddResultFlags(replay, replay_flags);

  const auto add_elsewhere = [&](const char* name, const char* description) -> const CLI::App& {
    CLI::App& command = *app.add_subcommand(name, description)->prefix_command();
    command.set_help_flag();
    return command;
  };
  const CLI::App& report =
      add_elsewhere("report", "Show binaries and saved replies as tables, or as a web page");
  const CLI::App& diff = add_elsewhere("diff", "Compare two builds, as a gate for CI");

  TargetsFlags targets_flags;
  CLI::App& targets = add_command("targets", "List the CPUs, features and passes");
  targets
      .add_option("ARCHITECTURE", targets_flags.architecture,
                  "riscv32, riscv64 or amdgcn: list its features too")
      ->type_name("");
  targets.add_flag("--passes", targets_flags.passes, "List the names that --passes takes");
  targets.add_flag("--json", targets_flags.json, "Print all of it as JSON");

  bool status_as_json = false;
  CLI::App& status = add_command("status", "Show the running daemon; does not start one");
  status.add_flag("--json", status_as_json, "Print it as JSON");

  CacheFlags cache_flags;
  CLI::App& cache = add_command("cache", "Show, clear or check the result cache");
  cache
      .add_option("ACTION", cache_flags.action,
                  "stats: hits, size, and why kiln-cc compiled locally\n"
                  "clear: remove every entry, and reset kiln-cc's counts\n"
                  "verify: remove damaged entries, and exit 1 if there were any\n"
                  "check: try the shared cache, and exit 1 with the cause of a failure")
      ->required()
      ->check(CLI::IsMember({"stats", "clear", "verify", "check"}).description(""))
      ->type_name("");
  cache.add_flag("--zero", cache_flags.zero, "Then set the launchers' counts to zero");
  cache.add_flag("--json", cache_flags.json, "Print the result as JSON");

  const CLI::App& stop = add_command("stop", "Stop the daemon, once its jobs have ended");
  // A footer that is set before the subcommands are added is inherited by them.
  app.footer(kFooter);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kWrongUsage;
  }
  if (report || diff) return HandOver(report ? "report" : "diff", Command(argv + 1, argv + argc));
  if (server.empty()) server = Environment("KILN_SERVER");
  if (!server.empty() && Report(Address::Parse(server).status()) != kDone) return kWrongUsage;

  SetUpGrpc();
  // Never destroyed: shutting gRPC down takes longer than a small compile.
  static const Client& client = *new Client({.server = server});
  if (compile) return RunCompile(client, compile_flags);
  if (replay) return RunReplay(client, reproducer, replay_flags);
  if (targets) return RunTargets(client, targets_flags);
  if (status) return RunStatus(client, status_as_json);
  if (cache) return RunCache(client, cache_flags);
  if (stop) return RunStop(client, server.empty());
  std::cerr << app.help();
  return kWrongUsage;
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  kiln::AdaptToUlimits(kiln::ExitWithCause("kiln"));
  const int exit_status = kiln::Main(argc, argv);
  std::cout.flush();
  std::quick_exit(exit_status);
}
