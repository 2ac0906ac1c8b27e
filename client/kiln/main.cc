// kiln: the command line for Kiln's compile service.

#include <CLI/CLI.hpp>

#include "client/kiln/cache_command.h"
#include "client/kiln/compile_flags.h"
#include "client/kiln/console.h"
#include "client/kiln/report_commands.h"
#include "client/kiln/server_commands.h"
#include "client/support/set_up_grpc.h"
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

constexpr char kReportFooter[] =
    "Examples:\n"
    "  kiln compile k.bc --json --remarks 'loop|regalloc|inline' --time-passes > k.json\n"
    "  kiln report k.json -o k.html\n"
    "  kiln report build/ --format markdown";

constexpr char kDiffFooter[] =
    "Exits 1 if a kernel gains scratch or spills or loses occupancy, if the budget is broken,\n"
    "or if a reply is missing, stale or damaged.";

void AddOutputFlags(CLI::App& command, OutputFlags& flags,
                    const std::vector<std::string>& formats) {
  command.add_option("-o,--output", flags.path, "The default is standard output")
      ->type_name("FILE");
  command.add_option("--format", flags.format, "By default, what -o's extension says, or text")
      ->check(CLI::IsMember(formats))
      ->type_name("");
  command.add_option("--rows", flags.rows, "Of each text or Markdown table: 25, or 0 for all")
      ->type_name("N");
  command.add_option("--source-root", flags.source_roots, "Look here first for source files")
      ->allow_extra_args(false)
      ->check(CLI::Validator(CLI::ExistingDirectory).description(""))
      ->type_name("FOLDER");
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

  ReportFlags report_flags;
  CLI::App& report =
      *app.add_subcommand("report", "Show saved replies as tables, or as a web page");
  report.add_option("REPLY", report_flags.replies, "A file from --json, a folder of them, or -")
      ->required()
      ->type_name("");
  AddOutputFlags(report, report_flags.output, {"text", "markdown", "sarif", "html"});
  report.add_flag("--no-source", report_flags.no_source, "Quote no source lines in the page");
  report.footer(kReportFooter);

  DiffFlags diff_flags;
  CLI::App& diff = *app.add_subcommand("diff", "Compare two builds' replies, as a gate for CI");
  diff.add_option("OLD", diff_flags.before, "A file from --json, or a folder of them")
      ->required()
      ->type_name("");
  diff.add_option("NEW", diff_flags.after, "The same, for the new build")
      ->required()
      ->type_name("");
  diff.add_option_function<std::string>(
          "--budget", [&](const std::string& path) { diff_flags.budget = path; },
          "Limits on size, stack, registers and loops")
      ->type_name("FILE");
  AddOutputFlags(diff, diff_flags.output, {"text", "markdown", "sarif"});
  diff.footer(kDiffFooter);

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
                  "verify: remove damaged entries, and exit 1 if there were any")
      ->required()
      ->check(CLI::IsMember({"stats", "clear", "verify"}).description(""))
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
  if (report) return RunReport(report_flags);
  if (diff) return RunDiff(diff_flags);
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
