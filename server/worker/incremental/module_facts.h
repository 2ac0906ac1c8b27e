// Writes into the module what only a view of all of it can show, so that units can still use it.
// These are the cheap parts of LLVM's inferattrs, globalopt and ipsccp: the passes themselves would
// take longer than an edit should.
#pragma once

namespace llvm {
class Module;
class TargetLibraryInfoImpl;
}  // namespace llvm

namespace kiln::incremental {

// Call it while llvm.used still holds its uses.
void RecordModuleFacts(llvm::Module& module, const llvm::TargetLibraryInfoImpl& library);

}  // namespace kiln::incremental
