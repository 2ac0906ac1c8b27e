// LLVM's RISC-V outliner may move the end of a function, calls and all, to a function whose unwind
// table knows nothing of the frame. Neither an exception nor a backtrace could pass such a call.
// The notes of an ordinary epilogue stop that, but one that jumps to a routine has none.
#pragma once

namespace llvm {
class Pass;
}

namespace kiln::search {

// To run before the outliner. It keeps calls where they are, whether or not there is -g.
llvm::Pass* CreateOutlinerFence();

}  // namespace kiln::search
