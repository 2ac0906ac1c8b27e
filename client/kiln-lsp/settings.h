// What kiln-lsp's flags choose. Constant once the server runs.
#pragma once

#include <chrono>
#include <string>

namespace kiln::lsp {

struct Settings {
  // How long the text must stay unchanged before it is compiled.
  std::chrono::milliseconds debounce{200};
  // The passes whose remarks are all shown. Empty is the notable ones of a few passes.
  std::string remarks;
  // What was done is a diagnostic too, even for an editor that has inlay hints.
  bool no_inlay_hints = false;
  bool no_front_end_errors = false;
  // Chooses among a file's GPUs, and is the GPU of IR that names none.
  std::string gpu;
  // Empty is to search above each file.
  std::string compile_commands_folder;
  std::string clang;
};

}  // namespace kiln::lsp
