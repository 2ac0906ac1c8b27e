// Submits the units that make objects: one for each function that the module needs, with its group,
// and a few for the data. What is needed is found from the roots down, in optimised code. Each
// CutStrategy is a subclass, which says what goes into a unit of code.
#pragma once

#include <map>
#include <vector>

#include "server/worker/incremental/simplifier.h"
#include "server/worker/incremental/unit_queue.h"
#include "server/worker/incremental/worklist.h"

namespace kiln::incremental {

bool HasCode(const Group& group);

// Where the group's object goes among the others.
uint64_t Position(const Group& group);

class Emitter {
 public:
  Emitter(SymbolTable& table, UnitQueue& queue) : table_(table), queue_(queue) {}
  virtual ~Emitter() = default;

  // Returns at least one result, each with an object, in the order in which to join them.
  virtual absl::StatusOr<std::vector<UnitResult*>> Run();
  // After Run: the results that have remarks, but no object.
  virtual std::vector<UnitResult*> EarlierResults() const { return {}; }

 protected:
  // Submits the group's unit, now or later. Then calls Need for all that its code refers to, and
  // last SubmitDataIfKnown.
  virtual absl::Status SubmitCode(const Group& group) = 0;

  absl::Status Need(Symbol& symbol);
  absl::Status SubmitDataIfKnown();
  void Submit(const UnitSpec& spec, uint64_t position, UnitQueue::OnResult then = nullptr);
  void Keep(UnitResult& result, uint64_t position) { objects_[position] = &result; }
  SymbolTable& table() const { return table_; }
  UnitQueue& queue() const { return queue_; }

 private:
  absl::Status Start(Group& group);

  SymbolTable& table_;
  UnitQueue& queue_;
  Worklist<Group> pending_;
  // The groups of code whose needs are not known yet, and Run itself.
  size_t undecided_ = 1;
  std::vector<const Group*> data_;
  std::map<uint64_t, UnitResult*> objects_;
};

// CutStrategy::kSimplifyBottomUp: a unit finishes a simplified function, and calls the others. All
// that the roots reach is simplified first, and then finished. Only then is it known what is
// needed.
class SimplifyingEmitter final : public Emitter {
 public:
  SimplifyingEmitter(SymbolTable& table, UnitQueue& queue)
      : Emitter(table, queue), simplifier_(table, queue) {}

  absl::StatusOr<std::vector<UnitResult*>> Run() override;
  std::vector<UnitResult*> EarlierResults() const override { return simplifier_.Results(); }

 private:
  absl::Status Discover(Symbol& symbol);
  absl::Status Explore(const Group& group);
  EncodedGlobal& Latest(Symbol& symbol);
  void Finish(const Group& group);
  void Mention(Symbol& symbol, UnitSpec& spec) const;
  absl::Status SubmitCode(const Group& group) override;

  Simplifier simplifier_;
  Worklist<Group> unexplored_;
  // The groups that simplified code reaches, with the results of those that have code.
  llvm::DenseMap<const Group*, UnitResult*> finished_;
  // How that code and data use each variable: a set of Access.
  llvm::DenseMap<const Symbol*, uint32_t> accesses_;
};

// CutStrategy::kCopyCallees: a unit compiles a kernel or an exported function with its own copies
// of all that it calls.
class CopyingEmitter final : public Emitter {
 public:
  using Emitter::Emitter;

  absl::StatusOr<std::vector<UnitResult*>> Run() override;

 private:
  absl::Status SubmitCode(const Group& group) override;
};

}  // namespace kiln::incremental
