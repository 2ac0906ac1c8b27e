// Runs LLVM's ThinLTO back end on one module, from that module's own index. The worker and
// kiln-dtlto must do this alike. It is inline, since nothing else in this folder links LLVM.
#pragma once

#include "llvm/LTO/LTOBackend.h"

namespace kiln {

// `local_symbols` is as in CompileRequest. With no `modules`, LLVM reads imports from their files.
inline llvm::Error RunThinLtoBackEnd(
    const llvm::lto::Config& config, unsigned task, const llvm::AddStreamFn& open_object,
    llvm::Module& module, llvm::ModuleSummaryIndex& index, llvm::ArrayRef<uint64_t> local_symbols,
    llvm::MapVector<llvm::StringRef, llvm::BitcodeModule>* modules) {
  llvm::DenseMap<llvm::StringRef, llvm::GVSummaryMapTy> defined;
  index.collectDefinedGVSummariesPerModule(defined);
  llvm::FunctionImporter::ImportIDTable ids;
  llvm::FunctionImporter::ImportMapTy imports(ids);
  llvm::lto::initImportList(module, index, imports);

  // These stand for summaries of the link's whole index. Added any sooner, they would be imported.
  using Summary = llvm::GlobalVarSummary;
  const Summary::GVFlags flags(llvm::GlobalValue::ExternalLinkage,
                               llvm::GlobalValue::DefaultVisibility, /*NotEligibleToImport=*/true,
                               /*Live=*/true, /*IsLocal=*/true, /*CanAutoHide=*/false,
                               Summary::Definition);
  const Summary::GVarFlags writable(false, false, false, llvm::GlobalObject::VCallVisibilityPublic);
  for (const uint64_t guid : local_symbols) {
    if (const llvm::ValueInfo value = index.getOrInsertValueInfo(guid);
        value.getSummaryList().empty()) {
      index.addGlobalValueSummary(
          value,
          std::make_unique<Summary>(flags, writable, llvm::SmallVector<llvm::ValueInfo, 0>()));
    }
  }
  return llvm::lto::thinBackend(config, task, open_object, module, index, imports,
                                defined[module.getName()], modules, /*CodeGenOnly=*/false);
}

}  // namespace kiln
