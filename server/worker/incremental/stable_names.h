// A front end tells local globals apart by a counter, as in `.str.17`, so an edit renames those
// that come after it. This gives them names that an unrelated edit leaves alone.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "server/worker/incremental/ir_codec/encoder.h"

namespace kiln::incremental {

// Comes before the number in such a name.
inline constexpr char kNumberedMark[] = ".kiln";

// A private constant is named after its contents, and of equal ones only the first is still used.
// Any other numbered local is numbered among those of its own name, and so is a local function that
// has a library's name. `is_listed` is for llvm.used.
void GiveStableNames(llvm::Module& module, ir_codec::Encoder& encoder,
                     const llvm::TargetLibraryInfoImpl& library,
                     llvm::function_ref<bool(const llvm::GlobalValue&)> is_listed);

}  // namespace kiln::incremental
