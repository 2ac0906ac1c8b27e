#include "server/worker/compile/thin_lto.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "proto/common/thin_lto_back_end.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

using ModuleMap = llvm::MapVector<llvm::StringRef, llvm::BitcodeModule>;

absl::Status Unreadable(const v1::Input& input, llvm::Error error) {
  return Rejected("cannot read '{0}' for ThinLTO: {1}; build it again with -flto=thin",
                  input.name(), llvm::toString(std::move(error)));
}

// The index must be the one that the linker wrote for exactly these modules.
absl::Status CheckNames(const llvm::ModuleSummaryIndex& index, const ModuleMap& imports,
                        llvm::StringRef own) {
  if (!index.modulePaths().contains(own))
    return Rejected("the ThinLTO index does not list '{0}'; name each input as the index does",
                    own);
  for (const llvm::StringRef path : index.modulePaths().keys()) {
    if (path != own && !imports.contains(path))
      return Rejected("the ThinLTO index needs '{0}'; send it as an import of that name", path);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<llvm::ModuleSummaryIndex>> ImportForThinLto(
    const v1::CompileRequest& job, const llvm::TargetMachine& machine, llvm::Module& module) {
  std::unique_ptr<llvm::ModuleSummaryIndex> index;
  ModuleMap imports;
  for (const v1::Input& input : job.inputs()) {
    const llvm::MemoryBufferRef buffer(input.data(), input.name());
    if (input.role() == v1::Input::THINLTO_INDEX) {
      if (llvm::Error error = llvm::getModuleSummaryIndex(buffer).moveInto(index))
        return Unreadable(input, std::move(error));
    } else if (input.role() == v1::Input::THINLTO_IMPORT) {
      auto imported = llvm::lto::findThinLTOModule(buffer);
      if (!imported) return Unreadable(input, imported.takeError());
      imports.insert({input.name(), *imported});
    }
  }
  RETURN_IF_ERROR(CheckNames(*index, imports, module.getName()));

  llvm::lto::Config config;
  config.CPU = machine.getTargetCPU();
  config.MAttrs = {machine.getTargetFeatureString().str()};
  config.Options = machine.Options;
  config.RelocModel = machine.getRelocationModel();
  // Stops LLVM's back end here, before it optimises with a pipeline and a machine of its own.
  config.PostImportModuleHook = [](unsigned, const llvm::Module&) { return false; };
  const std::vector<uint64_t> local(job.local_symbols().begin(), job.local_symbols().end());
  if (llvm::Error error = RunThinLtoBackEnd(config, /*task=*/0, /*open_object=*/nullptr, module,
                                            *index, local, &imports)) {
    return Rejected("cannot import for ThinLTO: {0}", llvm::toString(std::move(error)));
  }
  return index;
}

}  // namespace kiln
