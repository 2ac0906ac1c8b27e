// Work that gives rise to more of its kind. A list takes the place of recursion, since chains of
// references can be deeper than the stack.
#pragma once

#include <utility>
#include <vector>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "proto/common/status.h"

namespace kiln::incremental {

template <typename Item>
class Worklist {
 public:
  void Add(Item& item) { pending_.push_back(&item); }

  // Handles each item, the latest first. Called from within `handle`, it returns at once, and the
  // outer call takes what was added.
  absl::Status Drain(llvm::function_ref<absl::Status(Item&)> handle) {
    if (std::exchange(is_draining_, true)) return absl::OkStatus();
    while (!pending_.empty()) {
      Item& item = *pending_.back();
      pending_.pop_back();
      RETURN_IF_ERROR(handle(item));
    }
    is_draining_ = false;
    return absl::OkStatus();
  }

 private:
  std::vector<Item*> pending_;
  bool is_draining_ = false;
};

}  // namespace kiln::incremental
