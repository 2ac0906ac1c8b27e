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
  explicit FunctionMeter(bool has_kernels = false) : has_kernels_(has_kernels) {}

  // The back end builds these remarks only if asked for them by name.
  bool NeedsAnalysis(llvm::StringRef pass) const;
  // It leaves these out even of a record of all remarks.
  static bool IsOnlyOnRequest(llvm::StringRef pass);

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
    // These three are for a target with kernels. A kernel's own spills are in the object.
    uint32_t vgpr_spills = 0;
    uint32_t sgpr_spills = 0;
    std::vector<v1::FunctionStatistics::Variable> locals;
  };

  void AddCallees(const llvm::Function& kernel, v1::FunctionStatistics& figures) const;

  bool has_kernels_;
  llvm::DenseMap<const llvm::Function*, Observed> observed_;
};

}  // namespace kiln
