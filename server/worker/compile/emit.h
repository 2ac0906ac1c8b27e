// Writes an optimised module out: as IR, or through the back end.
#pragma once

#include <functional>
#include <memory>

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"
#include "proto/common/unique_fd.h"

namespace kiln {

void EmitBitcode(const llvm::Module& module, llvm::raw_ostream& output);

// Takes what the back end writes for -fstack-usage. LLVM writes that to a file, which it opens by
// name, and a job can open none but its standard output.
class StackUsageCapture {
 public:
  static constexpr char kFileName[] = "-";

  StackUsageCapture();
  // Call it once the back end has been destroyed.
  std::string Finish();

 private:
  UniqueFd standard_output_;
  UniqueFd captured_;
};

// Is shown each pass of a back end, and returns one to run before it, or null.
using OnPass = std::function<llvm::Pass*(llvm::Pass&)>;

// `dwo` takes split debug information, and may be null.
std::unique_ptr<llvm::legacy::PassManager> CreateBackEnd(llvm::TargetMachine& machine,
                                                         llvm::CodeGenFileType type,
                                                         llvm::raw_pwrite_stream& output,
                                                         llvm::raw_pwrite_stream* dwo,
                                                         const OnPass& on_pass = nullptr);

}  // namespace kiln
