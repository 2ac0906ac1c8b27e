// Inlines the calls that measure smaller so. LLVM's inliner can only guess, and in a search it is
// held to those of which it is sure.
#pragma once

#include "llvm/ADT/MapVector.h"
#include "server/worker/search/editor.h"
#include "server/worker/search/task_queue.h"

namespace kiln::search {

// Returns the bytes that each callee has saved. Some are now unused. Without a queue, it inlines
// every call that it would have measured.
llvm::MapVector<const llvm::Function*, int64_t> InlineWhatPays(
    llvm::ArrayRef<llvm::Function*> functions, Editor& editor, TaskQueue* queue);

}  // namespace kiln::search
