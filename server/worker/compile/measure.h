// A reply's figures for the IR and for each function.
//
// Figures come from the object itself wherever it has them, so that the two cannot disagree. It
// lacks stack frames and occupancy, which the back end tells only through remarks.
#pragma once

#include <string>

#include "kiln/v1/response.pb.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Module.h"

namespace llvm {
class DiagnosticInfoOptimizationBase;
class TargetMachine;
}  // namespace llvm

namespace kiln {

// Variables whose values are known here, but which another module or unit emits.
enum class Imports { kCounted, kLeftOut };

v1::Statistics::IrSize MeasureIr(const llvm::Module& module, Imports imports = Imports::kCounted);

class FunctionMeter {
 public:
  // The back end builds these remarks only if asked for them by name.
  static bool NeedsAnalysis(llvm::StringRef pass);

  void Observe(const llvm::DiagnosticInfoOptimizationBase& remark);

  // The module that was observed must still exist.
  void Measure(llvm::StringRef object, const llvm::TargetMachine& machine,
               v1::Statistics& statistics) const;

 private:
  struct Observed {
    uint64_t stack_bytes = 0;
    bool dynamic_stack = false;
    // A number, or an assembler expression in the kernel's final register counts.
    std::string occupancy;
  };
  llvm::DenseMap<const llvm::Function*, Observed> observed_;
};

}  // namespace kiln
