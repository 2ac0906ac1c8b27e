// What LLD's own ThinLTO would compile a link's modules with. Both the request to the service and
// a local compile are made from this alone.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/support/subprocess.h"
#include "llvm/LTO/Config.h"

namespace kiln::dtlto {

struct LinkSettings {
  llvm::lto::Config config;
  // Each is "-name" or "-name=value". Those of LLVM's code generation flags have reached `config`.
  std::vector<std::string> llvm_options;
  // The first of LLD's options that only a local compile can honour, or "".
  std::string local_option;
  std::string triple;
  // Whether --thinlto-remote-compiler-arg has changed a setting.
  bool has_remote_flags = false;
  bool warnings_are_fatal = false;
  bool hides_warnings = false;
  // LLD keeps the objects in a cache of its own, under keys that know nothing of Kiln.
  bool is_cached_by_linker = false;
};

// From LLD's arguments, and from the compiler's command in its job file. Sets LLVM's options in
// this process, so call it once. Refuses what cannot be honoured.
absl::StatusOr<std::unique_ptr<LinkSettings>> ReadLinkSettings(const Command& linker,
                                                               const Command& compiler);

}  // namespace kiln::dtlto
