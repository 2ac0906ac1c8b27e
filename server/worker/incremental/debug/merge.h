// Makes one compile unit of the units' DWARF, which has only the outline (ir_codec/outline.h).
//
// The units say where code and values are. Their tokens lead back to the module's metadata, which
// has all the rest: names, types, files and lines.
#pragma once

#include "absl/status/status.h"
#include "server/worker/incremental/ir_codec/outline.h"
#include "server/worker/incremental/join/joined_object.h"

namespace kiln::debug {

// Whether Merge can do what a whole compile would. Both fail with UNIMPLEMENTED.
absl::Status CheckMergeable(const llvm::Module& module);

struct Options {
  const llvm::DICompileUnit& unit;
  const ir_codec::Outline& outline;
  // See JoinRules.
  uint32_t offset_relocation;
  uint8_t address_size;
  // Of the variables that never change. One that the object lacks is described by its value.
  llvm::DenseMap<const llvm::DIGlobalVariable*, const llvm::Constant*> values{};
};

absl::Status Merge(join::JoinedObject& object, const Options& options);

}  // namespace kiln::debug
