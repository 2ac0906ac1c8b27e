// kiln-report: `kiln report` and `kiln diff`. They need LLVM's readers, which would slow the start
// of kiln's other commands.

#include <CLI/CLI.hpp>

#include "client/report/commands.h"
#include "client/support/launcher.h"
#include "proto/common/ulimits.h"

namespace kiln::report {
namespace {

constexpr char kReportFooter[] =
    "Examples:\n"
    "  kiln report firmware.elf\n"
    "  kiln report build/ -o report.html\n"
    "  kiln compile k.bc --json --remarks 'loop|regalloc|inline' --time-passes > k.json\n"
    "  kiln report k.json --format markdown";

constexpr char kDiffFooter[] =
    "Exits 1 if a kernel gains scratch or spills or loses occupancy, if the budget is broken,\n"
    "or if something cannot be measured.";

void AddFlags(CLI::App& command, SharedFlags& flags) {
  command.add_option("-o,--output", flags.output, "The default is standard output")
      ->type_name("FILE");
  CLI::Option* format =
      command.add_option("--format", flags.format, "By default, what -o's extension says, or text")
          ->check(CLI::IsMember({"text", "markdown", "sarif", "html", "json"}))
          ->type_name("");
  command.add_flag_callback(
             "--json", [&] { flags.format = "json"; }, "As --format json")
      ->excludes(format);
  command.add_option("--rows", flags.rows, "Of each text or Markdown table: 25, or 0 for all")
      ->type_name("N");
  command
      .add_option_function<std::string>(
          "--budget", [&](const std::string& path) { flags.budget = path; },
          "Limits, and facts about the stack and about launches")
      ->type_name("FILE");
  command
      .add_option("--launch-size", flags.launch_size, "Give occupancy for work groups of this size")
      ->check(CLI::Range(1U, UINT32_MAX).description(""))
      ->type_name("N");
  command
      .add_option("--dynamic-lds", flags.dynamic_lds_bytes, "And with this much more LDS for each")
      ->type_name("BYTES");
  command.add_option("--source-root", flags.source_roots, "Look here first for source files")
      ->allow_extra_args(false)
      ->check(CLI::Validator(CLI::ExistingDirectory).description(""))
      ->type_name("FOLDER");
  command.add_flag("--no-source", flags.no_source, "Quote no source lines in the page");
  command
      .add_option("--assembly", flags.assembly,
                  "Give the page the assembly of these functions alone")
      ->allow_extra_args(false)
      ->type_name("PATTERN");
}

ExitStatus Main(int argc, char** argv) {
  CLI::App app("A part of kiln.", "kiln");
  app.set_version_flag("--version", "kiln-report " KILN_VERSION);
  app.get_formatter()->column_width(36);
  app.require_subcommand(1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    PrintError("kiln", absl::InvalidArgumentError(std::string(error.what()) + "; see --help"));
    return "";
  });
  SharedFlags flags;

  std::vector<std::string> paths;
  CLI::App& report =
      *app.add_subcommand("report", "Show binaries and saved replies as tables, or as a web page");
  report
      .add_option("BUILD", paths,
                  "An object, an archive, an image, a reply, a folder of them, or -")
      ->required()
      ->type_name("");
  AddFlags(report, flags);
  report.footer(kReportFooter);

  std::string before;
  std::string after;
  CLI::App& diff = *app.add_subcommand("diff", "Compare two builds, as a gate for CI");
  diff.add_option("OLD", before, "An object, an archive, an image, a reply, or a folder of them")
      ->required()
      ->type_name("");
  diff.add_option("NEW", after, "The same, for the new build")->required()->type_name("");
  AddFlags(diff, flags);
  diff.footer(kDiffFooter);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kWrongUsage;
  }
  return report ? RunReport(paths, flags) : RunDiff(before, after, flags);
}

}  // namespace
}  // namespace kiln::report

int main(int argc, char** argv) {
  kiln::AdaptToUlimits(kiln::ExitWithCause("kiln"));
  const int exit_status = kiln::report::Main(argc, argv);
  std::cout.flush();
  std::quick_exit(exit_status);
}
