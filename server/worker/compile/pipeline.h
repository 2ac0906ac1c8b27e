// Runs IR passes: clang's default pipeline for a level, or one given as text.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/v1/response.pb.h"

namespace llvm {
class LLVMContext;
class Module;
class ModuleSummaryIndex;
class TargetMachine;
class raw_ostream;
}  // namespace llvm

namespace kiln {

class BoundAdvice;
class Steering;

class Optimizer {
 public:
  // Fails if the pipeline's text or the names of its disabled passes are wrong. With an index, the
  // default pipeline is that of a ThinLTO back end. `steering` may be null.
  static absl::StatusOr<std::unique_ptr<Optimizer>> Create(
      const v1::CompileRequest& job, llvm::TargetMachine& machine, llvm::LLVMContext& context,
      const llvm::ModuleSummaryIndex* thin_lto_index, Steering* steering);
  virtual ~Optimizer() = default;

  // Adds the counters of Kiln's transforms to `statistics`.
  virtual void Run(llvm::Module& module, v1::Statistics& statistics) = 0;
  // Writes the optimised module as clang does, with the summary that the pipeline's `lto` needs.
  virtual void WriteBitcode(llvm::Module& module, bool use_list_order, llvm::raw_ostream& out) = 0;
  virtual BoundAdvice& advice() = 0;
};

// The names that pipeline text may use.
std::vector<std::string> LlvmPassNames();

}  // namespace kiln
