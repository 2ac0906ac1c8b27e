// Writes an optimised module out: as IR, or through the back end.
#pragma once

#include <memory>

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace kiln {

void EmitBitcode(const llvm::Module& module, llvm::raw_ostream& output);

// `dwo` takes split debug information, and may be null.
std::unique_ptr<llvm::legacy::PassManager> CreateBackEnd(llvm::TargetMachine& machine,
                                                         llvm::CodeGenFileType type,
                                                         llvm::raw_pwrite_stream& output,
                                                         llvm::raw_pwrite_stream* dwo);

}  // namespace kiln
