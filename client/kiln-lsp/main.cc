// kiln-lsp: a language server that shows what the compiler makes of each edit.

#include <CLI/CLI.hpp>
#include <filesystem>

#include "client/kiln-lsp/server.h"
#include "client/support/launcher.h"
#include "client/support/set_up_grpc.h"
#include "llvm/Config/llvm-config.h"
#include "proto/common/duration.h"
#include "proto/common/ulimits.h"

namespace kiln::lsp {
namespace {

ExitStatus Main(int argc, char** argv) {
  CLI::App app("A language server for LLVM IR, C, C++, OpenCL and HIP. An editor starts it.",
               "kiln-lsp");
  app.set_version_flag("--version", "kiln-lsp " KILN_VERSION);
  app.get_formatter()->column_width(36);
  Settings settings;
  settings.clang = "clang-" + std::to_string(LLVM_VERSION_MAJOR);
  std::string server;
  app.add_option("--server", server, "The daemon; the default is $KILN_SERVER, or a private one")
      ->type_name("ADDRESS");
  app.add_option("--compile-commands-dir", settings.compile_commands_folder,
                 "Where compile_commands.json is; by default, above each file")
      ->type_name("FOLDER");
  app.add_option("--clang", settings.clang, "The front end; the default is " + settings.clang)
      ->type_name("PROGRAM");
  app.add_option("--gpu", settings.gpu,
                 "Which of a file's GPUs to show, or the GPU of IR with none")
      ->type_name("CPU");
  app.add_option("--remarks", settings.remarks, "Show every remark from the passes that match")
      ->type_name("REGEX");
  app.add_flag("--no-inlay-hints", settings.no_inlay_hints, "Show all remarks as diagnostics");
  app.add_flag("--no-front-end-errors", settings.no_front_end_errors, "Leave those to clangd");
  const auto set_debounce = [&](const std::string& text) {
    const auto time = ParseDuration(text);
    if (!time || *time > std::chrono::minutes(1))
      throw CLI::ValidationError("--debounce", "'" + text + "' is not a time such as 200ms or 1s");
    settings.debounce = std::chrono::ceil<std::chrono::milliseconds>(*time);
  };
  app.add_option_function<std::string>("--debounce", set_debounce,
                                       "The pause in typing that starts a compile: 200ms")
      ->type_name("TIME");
  app.add_flag("--stdio")->description(
      "Accepted for editors that pass it; there is no other transport");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kWrongUsage;
  }
  if (const absl::Status wrong = CheckLauncherVariables(); !wrong.ok()) {
    PrintError("kiln-lsp", wrong);
    return kWrongUsage;
  }
  // clang runs in each command's own folder.
  if (settings.clang.find('/') != std::string::npos)
    settings.clang = std::filesystem::absolute(settings.clang);
  SetUpGrpc();
  return Serve(settings, Client({.server = server}));
}

}  // namespace
}  // namespace kiln::lsp

int main(int argc, char** argv) {
  kiln::AdaptToUlimits(kiln::ExitWithCause("kiln-lsp"));
  const int exit_status = kiln::lsp::Main(argc, argv);
  std::cout.flush();
  std::quick_exit(exit_status);
}
