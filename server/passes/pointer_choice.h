// An address that selects and phis pick from several, seen as a flat list of arms.
//
// The choices may nest, form loops, and have casts and constant offsets between them. An arm is a
// constant offset into an object that the caller wants to name; all other addresses together are
// one more arm, the rest. To say at run time which arm was picked, or where the rest points, the
// class builds a second web of selects and phis beside the first.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/IRBuilder.h"

namespace kiln::passes {

class PointerChoice {
 public:
  // An object and an offset in bytes. The rest has a null object.
  using Arm = std::pair<llvm::Value*, int64_t>;

  // `is_named` may accept only objects that are available everywhere: globals, and allocas in the
  // entry block. Fails if the web is too large, as it is when a loop advances the address.
  static std::optional<PointerChoice> Match(llvm::Value* address, const llvm::DataLayout& layout,
                                            llvm::function_ref<bool(llvm::Value*)> is_named);

  llvm::ArrayRef<Arm> arms() const { return arms_; }

  // False if the address involves no select or phi, and so is its own only arm.
  bool is_chosen() const;

  // If the choice is a single phi, the arm on each of its edges; otherwise null and nothing.
  std::pair<llvm::PHINode*, llvm::SmallVector<Arm>> AsSinglePhi() const;

  // These change the IR, which must have no unreachable block. Their results are valid wherever
  // the matched address is; `builder` must be at such a place.
  llvm::Value* BuildIsPicked(const Arm& arm, llvm::IRBuilderBase& builder) const;
  llvm::Value* BuildAddress(const Arm& arm, llvm::IRBuilderBase& builder) const;

  // Calls `build` for each address where it enters the web, and chooses among the results.
  llvm::Value* BuildAtLeaves(
      llvm::Type* type, llvm::IRBuilderBase& builder,
      llvm::function_ref<llvm::Value*(llvm::IRBuilderBase&, const Arm&, llvm::Value* address)>
          build) const;

 private:
  using Node = std::pair<llvm::Value*, int64_t>;  // A select, phi or leaf, and an offset from it.
  class Mirror;

  PointerChoice(llvm::Value* address, const llvm::DataLayout& layout)
      : address_(address), layout_(&layout) {}

  Node Strip(llvm::Value* pointer, int64_t offset) const;
  Arm ArmOf(const Node& leaf) const;
  llvm::Value* BuildLeaf(const Node& leaf, llvm::IRBuilderBase& builder) const;

  llvm::Value* address_;
  const llvm::DataLayout* layout_;
  llvm::SmallVector<Arm, 4> arms_;
};

}  // namespace kiln::passes
