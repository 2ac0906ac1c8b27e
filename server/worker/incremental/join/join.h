// Joins the objects of one module's units into one relocatable ELF object, as `ld -r` would.
//
// It is not LLD because that takes longer than the rest of an edit, cannot make a symbol local
// again, and keeps every unit's copy of what an object needs once. It takes only what LLVM's own
// back ends write, and anything else fails with UNIMPLEMENTED.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/raw_ostream.h"
#include "server/worker/incremental/join/joined_object.h"
#include "server/worker/targets/target_info.h"

namespace kiln::join {

struct Options {
  JoinRules rules;
  // For the file symbol.
  llvm::StringRef source_name;
  // The names in units of symbols that are to be local, and the name that each is to have.
  llvm::StringMap<std::string> locals;
  // Global symbols that the units' code takes to be their own, so that none may be preempted.
  llvm::StringSet<> bound_locally;
  // Sections that the source names, by attributes or in assembly. Each stays one.
  llvm::StringSet<> named_sections;
  // Those of them that assembly names.
  llvm::StringSet<> assembly_sections;
  // Symbols that assembly makes global, though another unit may define them.
  llvm::StringSet<> exported_labels;
  // Whether other code or data sections with one name are meant to stay apart.
  bool separate_code = false;
  bool separate_data = false;
  // May change the object once it has all the units. Until then, each has its own DWARF.
  std::function<absl::Status(JoinedObject&)> finish;
};

// `objects` is not empty. Their code and data stay in this order.
absl::Status Join(llvm::ArrayRef<llvm::StringRef> objects, const Options& options,
                  llvm::raw_ostream& output);

}  // namespace kiln::join
