// Builds one .eh_frame from the units', with one copy of each common record (CIE).
//
//   <record> ::= <length: uint32> <0 for a CIE, or else the distance back to its CIE: uint32> ...
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "server/worker/incremental/join/joined_object.h"

namespace kiln::join {

class UnwindTable {
 public:
  // The relocations are in order, name the joined object's symbols, and are relative to `bytes`.
  void Add(llvm::StringRef bytes, llvm::MutableArrayRef<Relocation> relocations, Section& section);

 private:
  // Where the section has this CIE for this personality routine.
  llvm::DenseMap<std::pair<uint64_t, llvm::StringRef>, uint64_t> common_frames_;
};

}  // namespace kiln::join
