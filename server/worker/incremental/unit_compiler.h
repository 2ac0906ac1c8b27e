// Compiles the units of one module, for as long as its process lives.
//
// A result must not depend on the units that came before it. So each has a new context, module and
// back end. They share a target machine, which is too slow to make for each, as the functions of a
// whole module do: the prelude, which is all that it is made from, is part of every unit.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "server/job/worker.pb.h"

namespace llvm {
class TargetMachine;
}

namespace kiln::incremental {

class Recipe;
class UnitPasses;

class UnitCompiler {
 public:
  // `on_output_limit` must not return.
  UnitCompiler(const v1::CompileRequest& settings, uint64_t max_output_bytes,
               std::function<void()> on_output_limit);
  ~UnitCompiler();

  // Fails with UNIMPLEMENTED if a unit does not compile: only a whole compile can tell the user
  // why.
  absl::Status Compile(worker::UnitBatch batch, worker::BatchResults& results);

 private:
  absl::Status SetUp();
  absl::StatusOr<std::string> Compile(const Recipe& recipe, const worker::Unit& unit);

  const v1::CompileRequest& settings_;
  const uint64_t max_output_bytes_;
  const std::function<void()> on_output_limit_;
  std::unordered_map<uint32_t, std::string> parts_;
  std::string prelude_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<UnitPasses> passes_;
};

}  // namespace kiln::incremental
