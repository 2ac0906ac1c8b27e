// The entry point through which opt and clang load KilnPasses.so.

#include <memory>
#include <string>
#include <utility>

#include "llvm/Config/llvm-config.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/WithColor.h"
#include "server/passes/registry.h"

// NOLINTNEXTLINE(readability-identifier-naming): LLVM looks this name up.
extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {
      LLVM_PLUGIN_API_VERSION, "KilnPasses", LLVM_VERSION_STRING, [](llvm::PassBuilder& builder) {
        kiln::passes::Options options;
        // PassBuilder offers a name to each level of pipeline in turn; say it once.
        options.on_bad_pipeline = [last =
                                       std::make_shared<std::string>()](const std::string& reason) {
          if (std::exchange(*last, reason) != reason) llvm::WithColor::error() << reason << "\n";
        };
        kiln::passes::RegisterPasses(builder, options);
      }};
}
